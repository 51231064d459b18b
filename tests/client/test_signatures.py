import inspect
from annotationlib import Format
from functools import cached_property

import pytest

import swale

PARTS = [name for name, member in vars(swale.Client).items() if isinstance(member, cached_property)]


@pytest.mark.parametrize("name", PARTS)
def test_tools_can_read_the_signature_of_each_call(lab, name):
    part = getattr(lab.client, name)
    methods = [method for _, method in inspect.getmembers(part, inspect.ismethod)]
    assert methods
    for method in methods:
        signature = inspect.signature(method, annotation_format=Format.FORWARDREF)
        assert signature.return_annotation is not signature.empty
        if method.__name__ == "list":
            assert inspect.signature(method) == signature
