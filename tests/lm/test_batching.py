import pytest
from hub import need
from hypothesis import given
from hypothesis import strategies as st

from harmbound.errors import InputError
from harmbound.lm.batching import batches_by_length, distinct, pad


@given(st.lists(st.integers(0, 5)))
def test_distinct_items_rebuild_the_input(items):
    unique, places = distinct(items)
    assert len(set(unique)) == len(unique)
    assert [unique[place] for place in places] == items


@given(st.lists(st.integers(1, 40)), st.integers(1, 6), st.integers(1, 100), st.sampled_from([0, 0.2, 1]))
def test_batches_hold_each_input_once_within_the_limits(lengths, rows, tokens, padding):
    batches = batches_by_length(lengths, max_rows=rows, max_tokens=tokens, padding=padding)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        sizes = [lengths[index] for index in batch]
        assert len(batch) <= rows
        assert len(batch) == 1 or len(batch) * max(sizes) <= tokens
        assert max(sizes) - min(sizes) <= padding * max(sizes)


def test_an_empty_batch_size_is_refused():
    with pytest.raises(InputError, match="at least 1"):
        batches_by_length([1], max_rows=0)


def test_padding_is_on_the_right_and_masked():
    need()
    batch = pad([[5, 6, 7], [8]], pad_id=1)
    assert batch["input_ids"].tolist() == [[5, 6, 7], [8, 1, 1]]
    assert batch["attention_mask"].tolist() == [[1, 1, 1], [1, 0, 0]]
