import logging

from pwcmoe import Classifier
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.edge.pipeline import Edge
from pwcmoe.training.new_labels import report_asking


def report(model, texts, caplog):
    with caplog.at_level(logging.INFO, "pwcmoe"):
        report_asking(Edge(Bundle(model)), [Example(text, "new") for text in texts], ["new"])
    return caplog.records[-1].levelname, caplog.records[-1].getMessage()


def test_devices_that_are_wrongly_sure_are_reported_with_what_to_do(small_bundle, caplog):
    texts = ["what is my balance", "show my balance", "make a transfer", "my", "a card fee"]
    asking = sum(bool(Classifier(small_bundle).classify(text).uplink) for text in texts)
    level, said = report(small_bundle, texts, caplog)
    assert level == "WARNING"
    assert f"ask the station for {20 * asking}% of the rows of 'new'" in said
    assert all(advice in said for advice in ("--skip-above 1", "without --for-devices"))


def test_devices_with_no_gate_always_ask(paper_bundle, caplog):
    level, said = report(paper_bundle, ["what is my balance"] * 3, caplog)
    assert (level, "for 100% of the rows" in said) == ("INFO", True)
