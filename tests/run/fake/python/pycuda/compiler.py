import fake_cuda

from . import driver


def compile_plain(source, options):
    return fake_cuda.compiled(source, tuple(options))


def SourceModule(source):
    return driver.module_from_buffer(
        compile_plain(f'extern "C" {{\n{source}\n}}\n', [])
    )
