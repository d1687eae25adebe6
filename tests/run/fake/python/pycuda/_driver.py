import fake_cuda


class DeviceAllocation:
    def __init__(self, size):
        self.address = fake_cuda.next_block()

    def __int__(self):
        return self.address


class DeviceMemoryPool:
    def allocate(self, size):
        return DeviceAllocation(size)
