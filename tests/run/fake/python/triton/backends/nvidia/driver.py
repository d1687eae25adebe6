import os


class launcher_class:
    def __init__(self, source, metadata):
        pass

    def __call__(self, threads, kernel, *arguments):
        kernel.launch(threads, [each.data_ptr() for each in arguments])


if "FAKE_LATER_TRITON" not in os.environ:
    CudaLauncher = launcher_class
