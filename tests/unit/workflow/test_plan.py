"""The plan only reads, and finds out each slow thing once."""

import pytest

from fcmi.workflow.notes import write_note
from fcmi.workflow.planning.findings import Findings


def test_planning_writes_nothing(plan, project):
    before = set(project.folder.rglob("*"))
    assert plan(**project.config).points["toy"][0].variant.pool.size == 60
    assert set(project.folder.rglob("*")) == before


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"key": "0", "size": 9', b"\xff\xfe"])
def test_a_finding_is_kept_and_a_damaged_one_is_found_again(plan, project, damage):
    def pool_and_new_findings():
        new = {}
        planned = plan(findings=Findings(keep=new.__setitem__), **project.config)
        return planned.points["toy"][0].variant.pool, new

    pool, new = pool_and_new_findings()
    ((file, finding),) = new.items()
    write_note(file, finding)
    assert pool_and_new_findings() == (pool, {})
    file.write_bytes(damage)
    assert pool_and_new_findings() == (pool, new)
