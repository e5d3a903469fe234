"""The plan only reads, and finds out each slow thing once."""

import pytest

from fcmi.workflow import paths
from fcmi.workflow.plan.cache import PlanCache


def test_planning_writes_nothing(plan, project):
    before = set(project.folder.rglob("*"))
    assert plan(**project.config).points["toy"][0].variant.pool.size == 60
    assert set(project.folder.rglob("*")) == before


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"key": "0", "size": 9', b"\xff\xfe"])
def test_a_finding_is_kept_and_a_damaged_one_is_found_again(tmp_path, monkeypatch, damage):
    def answer(value):
        return PlanCache(saves=True).answer("question", lambda: value)

    monkeypatch.chdir(tmp_path)
    assert [answer(1), answer(2)] == [1, 1]
    (file,) = tmp_path.glob(paths.PLAN_CACHE.format(key="*"))
    file.write_bytes(damage)
    assert [answer(3), answer(4)] == [3, 3]
