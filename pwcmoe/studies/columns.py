"""The columns that several reports have."""

from pwcmoe.studies.table import Cell, Column

SENDING: dict[Cell, str] = {"needed": "only what is needed", "all": "every public word"}
HOW_IT_SENDS = {
    "needed": "The device calls the station only in doubt, with just the words that it needs.",
    "all": "The device always calls the station, with every public word that fits.",
}
SEND = Column(
    "Sends",
    "With “only what is needed”, the device calls just when it is in doubt, and leaves out words "
    "that the task does not need (--send needed). With “every public word” it always calls "
    "(--send all).",
    names=SENDING,
    shown="if_varied",
)
ACCURACY = Column("Accuracy", "The share of queries that get the right label.", "%")
CALLS = Column("Calls", "The share of queries for which the device calls the station.", "%")
BYTES_SENT = Column(
    "Bytes sent",
    "The average size of a query's words as sent, with no headers. No call counts as 0.",
)
BYTES_BACK = Column("Bytes back", "The average size of the station's answer. No call counts as 0.")
TOKENS_SENT = Column("Tokens sent", "The average number that reach the station, for each query.")
MAX_TOKENS = Column(
    "Token limit", "The most tokens that a query may send.", digits=None, names={"all": "no limit"}
)
DISTANCE = Column("Distance", "From the device to the station.", " m", digits=None)
SELECTOR = Column(
    "Words chosen",
    "How the device picks the words to send when not all of them fit.",
    names={"importance": "by importance", "random": "at random"},
    shown="if_varied",
)
MODEL = Column(
    "Model",
    "The model that was measured, by its kind or its folder. The default kind reads every word on "
    "the device too; the paper's kind reads only the private words there.",
    names={"default": "default model", "paper": "paper's model"},
    shown="if_varied",
)
_EVENNESS = (
    "How evenly the tokens are spread over the {}, as an entropy. 0 means that one gets them all."
)
OF_BALANCE = {
    "lambda_lb": Column(
        "Balance weight", "The weight that this model was trained with.", digits=None
    ),
    "accuracy": ACCURACY,
    "least_load_percent": Column(
        "Least used expert", "The share of the station's tokens that its idlest expert gets.", "%"
    ),
    "station_entropy_bits": Column(
        "Evenness, station", _EVENNESS.format("station's experts"), " bits", digits=2
    ),
    "privacy_entropy_bits": Column(
        "Evenness, device",
        _EVENNESS.format("privacy experts") + " Made-up personal data is added to the queries.",
        " bits",
        digits=2,
    ),
}
OF_A_CELL = {
    "accuracy": ACCURACY,
    "edge_accuracy": Column("Device alone", "The accuracy with no station.", "%"),
    "tfidf_accuracy": Column("TF-IDF", "Its accuracy on the same queries.", "%"),
    "gain_over_edge": Column(
        "Gain over device alone", "What the station adds to the accuracy, in points.", signed=True
    ),
    "gain_over_tfidf": Column(
        "Gain over TF-IDF", "The accuracy less that of TF-IDF, in points.", signed=True
    ),
    "served_percent": Column(
        "Station answered", "The share of queries that the station answered in time.", "%"
    ),
    "deadline_missed_percent": Column(
        "No answer",
        "The share that called and heard nothing by the deadline. The device answered alone.",
        "%",
    ),
    "no_budget_percent": Column(
        "Could not send",
        "The share for which the link could not carry one word in time. The device answered alone.",
        "%",
    ),
    "skipped_percent": Column(
        "No call needed",
        "The share that the device answered alone by choice: it was sure, or had no word to send.",
        "%",
    ),
    "tokens": TOKENS_SENT,
    "uplink_bytes": BYTES_SENT,
}
"""What `cell_run` measures for both `simulate` and `sweep`."""
