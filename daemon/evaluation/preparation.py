"""From the command line to the models and the points that they will be compared on."""

from gafcast.daemon.evaluation.candidates import Candidate, gather, open_models
from gafcast.daemon.evaluation.holdout import HeldOut, described, hold_out
from gafcast.daemon.inputs.served import served_histories
from gafcast.daemon.inputs.traces import read_trace
from gafcast.daemon.process.terminal import explain_first_wait, print_notes
from gafcast.daemon.settings.candidates import CandidateSettings


def prepare(
    settings: CandidateSettings, noise: float = 0.0
) -> tuple[list[Candidate], list[HeldOut], dict[str, int]]:
    """The last of the three counts the samples left out, by reason."""
    explain_first_wait()
    opened = open_models(settings)
    trace = read_trace(settings.files, settings)
    histories = served_histories(trace, settings)
    print_notes(trace.notes)
    candidates = gather(settings, opened, histories, noise)
    held, left_out = hold_out(histories, candidates)
    print_notes(f"Not scored: {reason}." for reason in described(left_out))
    return candidates, held, left_out
