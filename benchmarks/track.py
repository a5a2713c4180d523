"""The asv suite: the time and peak memory of every case, interface and growing job."""

import warnings

from . import growth, interfaces
from .cases import CASES


class _Tracked:
    timeout = 300

    def setup(self, *parameters):
        warnings.simplefilter("ignore")
        self.call = self.prepare(*parameters)
        self.call()

    def time_call(self, *_):
        self.call()

    def peakmem_call(self, *_):
        self.call()


class Cases(_Tracked):
    params, param_names = (tuple(CASES),), ("work",)

    def prepare(self, name):
        return CASES[name]()[0]


class Interfaces(_Tracked):
    params = tuple(interfaces.JOBS), tuple(interfaces.SHAPES), tuple(interfaces.FORMS)
    param_names = "work", "shape", "form"

    def prepare(self, name, shape, form):
        return interfaces.in_python(name, shape, form)


class Commands(_Tracked):
    params, param_names = (tuple(interfaces.COMMANDS), tuple(interfaces.SHAPES)), ("work", "shape")
    peakmem_call = None  # it would measure this process, and not the command's

    def prepare(self, name, shape):
        return interfaces.as_commands(shape)[name]


class Growth(_Tracked):
    params, param_names = (tuple(growth.JOBS), (0.1, 1)), ("work", "share")

    def prepare(self, name, share):
        setup, size = growth.JOBS[name]
        return setup(round(size * share))
