cc = meson.get_compiler('c')
cython = find_program('cython')
checked = get_option('boundscheck')
folder = 'fastda/_kernels'

directives = [
  '-3', '-Xcdivision=True', '-Xwraparound=False', '-Xinitializedcheck=False', '-Xbinding=False',
  '-Xauto_pickle=False', '-Xboundscheck=' + checked.to_string('True', 'False'),
]
flags = cc.get_supported_arguments(
  '-ffp-contract=fast', '-fno-math-errno', '-fno-trapping-math', '-fno-strict-aliasing',
  '-Wno-psabi', '-Wno-unused-function', '-Wno-maybe-uninitialized', '-Wno-discarded-qualifiers',
  '-Wno-incompatible-pointer-types-discards-qualifiers',
) + ['-DFASTDA_CHECKED=' + checked.to_string('1', '0')]
libm = cc.find_library('m', required: false)

# Narrowest first. cpu.pyx tests the same features at run time.
features = {'baseline': []}
instruction_sets = ['baseline']
selection = get_option('instruction_sets')
if host_machine.cpu_family() == 'x86_64'
  features += {'avx2': ['avx2', 'fma', 'bmi', 'popcnt']}
  features += {'avx512': features['avx2'] + ['avx512f', 'avx512dq', 'avx512vl']}
  foreach isa : ['avx2', 'avx512']
    is_selected = true
    foreach feature : selection == 'all' ? [] : features[isa]
      macro = '__@0@__'.format(feature.to_upper())
      is_selected = is_selected and cc.has_define(macro, args: '-march=native')
    endforeach
    if is_selected
      instruction_sets += isa
    endif
  endforeach
endif
if selection == 'widest'
  instruction_sets = [instruction_sets[-1]]
endif

# Cython's memoryview support is compiled once, not once per module.
support = custom_target(
  output: 'support.c', command: [cython, '-3', '--generate-shared=@OUTPUT@'],
)
py.extension_module('support', support, c_args: flags, install: true, subdir: folder)

# The slowest to compile comes first.
vector_kernels = [
  'pairwise', 'columns', 'gram', 'lowess', 'moments', 'path', 'ranking', 'scatter', 'scoring',
  'sequential', 'slopes', 'tmm',
]
foreach kernel : vector_kernels + ['cpu', 'ranks', 'sparse', 'trees']
  source = custom_target(
    input: kernel + '.pyx',
    output: kernel + '.c',
    depfile: kernel + '.c.dep',
    command: [
      cython, directives, '--depfile', '--shared=fastda._kernels.support', '@INPUT@',
      '--output-file', '@OUTPUT@',
    ],
  )
  # One C file serves every instruction set, with its entry point renamed to match each module.
  foreach isa : kernel in vector_kernels ? instruction_sets : ['baseline']
    name = kernel in vector_kernels ? f'@kernel@_@isa@' : kernel
    module_flags = [f'-DPyInit_@kernel@=PyInit_@name@']
    foreach feature : features[isa]
      module_flags += '-m' + feature
    endforeach
    py.extension_module(
      name, source, c_args: flags + module_flags, dependencies: libm, install: true, subdir: folder,
    )
  endforeach
  py.install_sources(kernel + '.pyi', subdir: folder)
endforeach

py.install_sources('__init__.py', 'threads.py', subdir: folder)
