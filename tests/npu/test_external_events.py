"""`ExternalEvent`, eagerly and in graphs."""

import pytest
import torch

import ascendc
from support import capture

pytestmark = [pytest.mark.usefixtures("with_and_without_the_checker"), pytest.mark.only_on("host")]


@pytest.fixture
def event():
    return torch.npu.ExternalEvent()


def test_an_eager_wait(event):
    event.record()
    event.wait()
    event.wait(torch.npu.Stream())
    event.reset()
    with pytest.raises(ascendc.GraphError, match=r"would never end.*Call record\(\)"):
        event.wait()


def test_a_replay_that_would_wait_for_ever_runs_nothing(event):
    x = torch.zeros(1, device="npu")
    graph, _ = capture(lambda: (x.add_(1), event.wait(), event.reset()))
    for replays in range(2):
        with pytest.raises(ascendc.GraphError, match=r"wait for ever.*Update and record first.*then replay"):
            graph.replay()
        assert x.item() == replays
        event.record(torch.npu.Stream())
        graph.replay()


def test_without_a_reset_one_record_serves_every_replay():
    x, event = torch.zeros(1, device="npu"), torch.npu.ExternalEvent()
    graph, _ = capture(lambda: (event.wait(), x.add_(1), event.record(torch.npu.default_stream())))
    event = None
    graph.replay()
    graph.replay()
    assert x.item() == 2


def test_one_graph_records_for_another(event):
    recording, _ = capture(lambda: (event.record(), event.wait()))
    waiting, _ = capture(event.wait)
    with pytest.raises(ascendc.GraphError, match="wait for ever"):
        waiting.replay()
    recording.replay()
    waiting.replay()


@pytest.mark.parametrize(
    ("actions", "message"), [("reset wait", "resets the event before"), ("wait record", "Capture the record first")]
)
def test_a_graph_that_blocks_itself(event, actions, message):
    graph, _ = capture(lambda: [getattr(event, action)() for action in actions.split()])
    with pytest.raises(ascendc.GraphError, match=message):
        graph.replay()
