import pytest
import torch


@pytest.fixture(autouse=True)
def one_torch_thread():
    """With more, small networks train many times slower beside other tests."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
