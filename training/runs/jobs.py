"""Training as a job."""

from cxmind.jobs.work import Work
from cxmind.models.loading.quantising import import_without_hub
from cxmind.models.options import ModelOptions


def train(work: Work) -> None:
    import_without_hub()
    from training.runs.running import carry_out  # it imports torch

    carry_out(work.workspace, work.user, work.subject, ModelOptions.from_environment().device, print)
