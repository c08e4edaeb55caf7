"""What the diagnosis adds to a traffic notice: figures for `details`, a remark for the summary."""

from msgspec.structs import replace

from gafcast.analyzer.detect.notices import Detail, Notice
from gafcast.analyzer.diagnose import diagnosis
from gafcast.analyzer.wording import detail
from gafcast.models.runtime.arrays import Record

_CAUSES = {
    diagnosis.UNLEARNED: "the model had not learned a change like this",
    diagnosis.ERRATIC: "the data was erratic at the time",
}


def with_reaction(notice: Notice, reaction: Record) -> Notice:
    cause, steps = int(reaction["diagnosis"]), int(reaction["steps"])
    details = {**notice.details, **_figures(reaction, "strength", "focus")}
    details["diagnosis"] = diagnosis.NAMES.get(cause)
    if notice.state == "open" or not steps:
        remarks = (_CAUSES[cause],) if cause and notice.state == "open" else ()
        return replace(notice, remarks=remarks, details=details)

    details["steps_to_follow"] = steps if reaction["followed"] else None
    details |= _figures(
        reaction, "strength_before", "strength_after", "focus_before", "focus_after"
    )
    count = f"{steps} step{'s' * (steps > 1)}"
    remark = f"the forecast followed it in {count}"
    if not reaction["followed"]:
        remark = f"the forecast had not followed it after {count}"
    elif None not in (details["strength_before"], details["strength_after"]):
        remark += (
            ", as strength went from {strength_before:.2f} to {strength_after:.2f} "
            "and focus from {focus_before:.1f} to {focus_after:.1f} samples"
        ).format_map(details)
    return replace(notice, remarks=(remark,), details=details)


def _figures(record: Record, *names: str) -> dict[str, Detail]:
    return {name: detail(float(record[name])) for name in names}
