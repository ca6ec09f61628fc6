"""What the columns of the reports mean. A table's own note covers those that only it has."""

from collections.abc import Iterable

_MEANINGS = {
    "accuracy": "% of queries that get the right label",
    "edge_accuracy": "the same on the device alone",
    "tfidf_accuracy": "the same for TF-IDF, on the device's unmasked text",
    "gain_over_edge": "points of accuracy over the device alone",
    "gain_over_tfidf": "points of accuracy over TF-IDF",
    "macro_f1": "the mean of the labels' F1 scores, in %",
    "send": "needed calls only in doubt, with the words that the task needs; all sends every "
    "public word",
    "aside_words_sent": "% of the words of the asides that reached the station",
    "marked_words_sent": "the same for those marked as telling, such as an illness",
    "not_needed": "public, but an aside, no word of the task, or in a query that needed no call",
    "over_budget": "needed, but past the budget or the limit of 256 tokens",
    "calls_percent": "% of queries that call the station",
    "served_percent": "% of queries that the station answered in time",
    "deadline_missed_percent": "% that tried the station, got nothing in time, and were answered "
    "by the device",
    "no_budget_percent": "% that the device answered alone, as the link could not carry a word",
    "skipped_percent": "% that it answered alone by choice: it was sure, or had no word to send",
    "latency_p50_ms": "the median wait of a served query; p95 and p99 are those percentiles",
    "uplink_bytes": "the mean payload sent, over all queries, with 0 for one that sent nothing",
    "request_bytes": "the same with the message's fingerprint and tags",
    "on_air_bytes": "the same with the link's framing and retries",
    "downlink_bytes": "the mean response, over all queries",
    "energy_mj": "the mean energy that the antenna radiates, over all queries",
    "sent_percent": "% of queries that got on the air",
    "sent_uplink_bytes": "the mean payload of those alone, as are the other sent columns",
    "fairness": "Jain's index over each device's share of served queries; 1 is even",
    "max_tokens": "the most words and marks that a query may send",
    "max_bytes": "the most payload that a query may send",
    "snr_db": "the signal-to-noise ratio that sets the budget",
    "selector": "how the tokens to send are chosen",
    "scheduler": "how the cell chooses which device sends next",
    "tokens_sent": "the mean tokens that a query sends",
    "lambda_lb": "the weight of the loss that balances the experts' loads",
    "station_entropy_bits": "how evenly the station's experts are used; 6 used evenly give 2.58",
    "privacy_entropy_bits": "the same for the privacy experts; 2 used evenly give 1",
    "least_load_percent": "% of the station's tokens that its least used expert gets",
    "calibration_error": "the mean gap between confidence and accuracy, in points",
    "unsure": "% of answers that are marked unsure",
    "out_of_scope_recall": "% of out-of-scope queries that are marked unsure",
    "bleu": "sacreBLEU against the true replies, of 100",
    "rouge_l": "the F-score of the longest run of words, in order, shared with the true reply",
    "history_bytes": "the mean payload of the earlier turns",
}


def definitions(columns: Iterable[str]) -> list[str]:
    return [f"{name.replace('_', ' ')}: {_MEANINGS[name]}" for name in columns if name in _MEANINGS]
