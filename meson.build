project(
  'fastda', 'c',
  version: '0.2.0',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

skipped = ['_kernels', '__pycache__']
foreach package : '_base _core _engine assessment classifiers cli datasets fitted io plot preprocessing selection'.split()
  skipped += package / '__pycache__'
endforeach
install_subdir(
  'src/fastda',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: skipped,
)
subdir('src/fastda/_kernels')
