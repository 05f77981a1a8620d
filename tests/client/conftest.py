import pytest

from handcue.client import Client
from tests.support.clients import BlockingAsyncClient


@pytest.fixture(params=[Client, BlockingAsyncClient], ids=["sync", "async"])
def client_class(request):
    return request.param
