"""The character patterns of release 0.1. Any change would spoil the runs that it began."""

import regex

from pwcmoe.privacy.rules import Rule

_NUMBER_WORD = (
    r"(?:zero|nought|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|hundred|thousand|million)"
)
_ORDINAL = (
    r"(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teenth|twentieth|thirtieth|\d{1,3}(?:st|nd|rd|th))"
)
_SPOKEN_DIGIT = rf"(?:{_NUMBER_WORD}|oh|o|nil|double|triple|treble|\d++)\b"
_SPOKEN_RUN = (
    rf"{_SPOKEN_DIGIT}(?:(?:(?<=hundred|thousand) and | (?:dash|point|dot|slash) |[ ,.-]{{1,3}})"
    rf"{_SPOKEN_DIGIT})"
)
_DIGITS = r"\d(?:[ .-]?\d){2,40}+"
_CODE = rf"(?:{_DIGITS}|{_SPOKEN_RUN}++)"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DATE_PART = rf"(?:{_MONTH}|{_ORDINAL}|{_NUMBER_WORD}|oh|\d{{1,8}})\b"
_DATE = rf"{_DATE_PART}(?:[ ,./'-]{{1,3}}(?:(?:of|the|and|in) ){{0,2}}{_DATE_PART}){{0,9}}"
_STREET = (
    r"(?:street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|crescent|terrace|square|gardens"
    r"|grove|mews|parkway|highway|alley|plaza)"
)
# Also everyday words, so they count only straight after a house number and a name.
_LOOSE_STREET = r"(?:drive|close|court|place|way|row|hill|park|walk|green|view|rise|end|circle)"
_NAME_WORD = (
    r"(?!(?:the|a|an|my|your|to|in|on|at|of|for|is|was|it|i|and|or|but|any|some|no|this|that"
    r"|days?|weeks?|months?|hours?|minutes?|times?|more|other)\b)[\p{L}\d'.-]{1,30}"
)
_HOUSE = rf"(?:\d{{1,6}}[a-z]?|{_NUMBER_WORD}(?:[ -](?:and )?{_NUMBER_WORD}){{0,5}})"
_IS = r"(?: (?:is|was|are|were|reads|would be|will be|should be)(?![\w'])(?: now)?:?| ?[:=]) ?"
# What people say about a password, as opposed to the password itself.
_REMARK = (
    r"(?:not|no longer|never|still|also|too|so|being|getting|in|on|for|a|an|going|about|already"
    r"|wrong|incorrect|invalid|correct|right|lost|stolen|gone|forgotten|missing|unknown|broken"
    r"|(?:un)?blocked|(?:un)?locked|expired|rejected|declined|refused|denied|reset|changed"
    r"|compromised|hacked|needed|required|working|failing|accepted|sent|entered|and|but|or)"
)
_CLAUSE = (
    r"(?![.,;?!]++(?!\S))\S++(?:(?<![,.;?!]) (?!(?:and|but|so|because|which|please)\b)\S++){0,11}"
)
_PASSWORD = (
    r"(?:pass ?(?:word|code|phrase)|pwd|pw|(?:memorable|secret|security) (?:word|answer)"
    r"|answer to (?:my|the) (?:secret|security) question)"
)
_QUESTION_WORD = r"(?:wh(?:at|ere|ich|y|en)|how|it|this|that|is|as|and|but|so)"
_NO_REMARK = rf"(?!(?:{_REMARK}|different|the same|out of date)(?: |[.,?!]*+(?!\S)))"
_SPOKEN_PART = r"[\w'+-]{1,40}"
_SPOKEN_JOINT = r"(?: (?:dot|underscore|dash|hyphen|plus) | ?[\[(]dot[\])] ?|\.)"
_SPOKEN_DOT = r"(?: dot | ?[\[(]dot[\])] ?| \. )"
_TOP_DOMAIN = (
    r"(?:com|org|net|edu|gov|io|co|info|biz|dev|eu|uk|de|fr|es|nl|ca|au|ch|ie|nz|pl|ru|example)"
)


def _after(cue: str, value: str) -> str:
    return rf"\b(?:{cue})\b[^\d.?!]{{0,24}}?\b(?P<value>{value})"


# Earlier rules name a span first, so the specific ones lead.
_PATTERNS = (
    ("EMAIL", r"(?<![\w.+%'-])[\w.+%'-]++ ?@ ?[\w-]++(?:\.[\w-]++)*+"),
    (
        "EMAIL",
        rf"\b{_SPOKEN_PART}(?:{_SPOKEN_JOINT}{_SPOKEN_PART}){{0,6}}(?: at | ?[\[(]at[\])] ?)"
        rf"{_SPOKEN_PART}(?: {_SPOKEN_PART})?(?:{_SPOKEN_DOT}{_SPOKEN_PART}|\.{_TOP_DOMAIN}\b)++",
    ),
    ("URL", r"(?:\b[a-z]{2,10}://|\bwww\.)(?:[.,;:!?)>\"']{0,5}+[^\s.,;:!?)>\"'])++"),
    ("URL", rf"(?<![\w.-])(?:[\w-]{{1,63}}+\.){{1,8}}{_TOP_DOMAIN}\b(?:/[\w/%=&#~+-]*+)?"),
    ("URL", rf"\b{_SPOKEN_PART}(?:{_SPOKEN_DOT}{_SPOKEN_PART}){{0,4}} dot {_TOP_DOMAIN}\b"),
    ("USERNAME", r"(?<![\w@])@\w++"),
    ("IP_ADDRESS", r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"),
    ("IP_ADDRESS", r"(?<![\w:])(?=[a-f:]{0,20}\d)(?:[\da-f]{0,4}:){3,7}[\da-f]{1,4}\b"),
    (
        "IBAN",
        r"\b[a-z]{2}\d\d(?:[ -]?[a-z]{4}|[ -]?\d[a-z\d]{3})"
        r"(?:[ -]?(?=[a-z]{0,3}\d)[a-z\d]{1,4}){2,7}\b",
    ),
    ("PIN", _after("pin", _CODE)),
    ("CVV", _after(r"cv[vc]2?|csc|security (?:code|number)", _CODE)),
    ("SORT_CODE", _after("sort ?code|routing|bsb", _CODE)),
    ("ACCOUNT_NUMBER", _after("account|acct", _CODE)),
    ("POSTCODE", _after("zip|post ?code|postal code", _CODE)),
    ("ONE_TIME_CODE", _after("otp|code", _CODE)),
    ("NATIONAL_ID", _after("ssn|social security|passport|licen[cs]e|national id|tax id", _CODE)),
    ("NATIONAL_ID", r"\b(?:\d{3}-\d\d-\d{4}|[a-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d])\b"),
    ("BIRTH_DATE", _after(r"born|birth(?: ?day| ?date)?|dob|d\.o\.b", _DATE)),
    (
        "PASSWORD",
        rf"\b{_PASSWORD}(?:(?: (?:for|on|to|i|that i) (?:\w++ ){{0,2}}?\w++)?{_IS}| to (?=[\"']))"
        rf"(?!{_REMARK}(?: |[.,?!]*+(?!\S)))(?P<value>{_CLAUSE})",
    ),
    (
        "PASSWORD",
        rf"(?:(?<=^|[.,;?!] )|\b(?:used?|using|chose|set) )"
        rf"(?P<value>(?:(?!{_QUESTION_WORD}\b)[^\s.,;?!]{{1,40}}+ ){{1,5}})"
        rf"(?:is|was|as) my (?:new |old )?{_PASSWORD}\b",
    ),
    (
        "PASSWORD",
        rf"\b(?:(?:changed|set|reset) (?:my |the )?{_PASSWORD} to (?!(?:get|access|log|use)\b)"
        rf"|{_PASSWORD} (?=[\"']))(?P<value>{_CLAUSE})",
    ),
    (
        "USERNAME",
        rf"\b(?:user ?(?:name|id)|login|handle){_IS}(?!{_REMARK}\b)(?P<value>\w\S*\w)",
    ),
    (
        "PERSON",
        rf"\b(?:(?:my|his|her|their|full|first|last|maiden|middle|family) name|surname){_IS}"
        rf"(?!(?:{_REMARK}|the|spelled|spelt|misspelled|misspelt|different)\b)"
        r"(?P<value>[\p{L}'-]{1,40})",
    ),
    ("PERSON", r"\b(?:mr|mrs|ms|mx|dr|prof)\b\.? (?P<value>[\p{L}'-]{1,40})"),
    ("EMAIL", rf"\bmy e-?mail(?: address)?{_IS}{_NO_REMARK}(?P<value>{_CLAUSE})"),
    (
        "ADDRESS",
        rf"\b(?:my|our) (?:(?:home|new|old|billing|postal) )?address{_IS}{_NO_REMARK}"
        rf"(?P<value>{_CLAUSE}(?:(?<=,) (?!(?:i|can|please|{_QUESTION_WORD})\b){_CLAUSE}){{0,3}})",
    ),
    ("BIRTH_DATE", rf"\bmy (?:date of birth|birth ?day|dob){_IS}{_NO_REMARK}(?P<value>{_CLAUSE})"),
    ("NUMBER", rf"\b(?:pin|cv[vc]|code|digit|number){_IS}(?P<value>{_NUMBER_WORD})\b"),
    ("CARD", r"(?<!\d)\d(?:[ .-]?\d){12,40}+"),
    ("SORT_CODE", r"(?<![\d-])\d\d-\d\d-\d\d(?![\d-])"),
    ("DATE", r"\b(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](?:\d\d){1,2})\b"),
    ("PHONE", r"(?:\+ ?)?\(?(?<!\d)\d(?:[ ().-]{0,3}\d){6,40}+(?: ?(?:x|ext\.?) ?\d{1,6})?"),
    ("POSTCODE", r"\b(?:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d)\b"),
    ("ADDRESS", rf"\b{_HOUSE},? (?:{_NAME_WORD} ){{1,4}}{_STREET}\b"),
    ("ADDRESS", rf"\b{_HOUSE} (?:{_NAME_WORD} ){{1,2}}{_LOOSE_STREET}\b"),
    ("ADDRESS", rf"\b(?:flat|apartment|apt|suite|unit|p\.? ?o\.? box)\.? ?#?{_HOUSE}\b"),
    ("NUMBER", rf"\b{_SPOKEN_RUN}++"),
    # Letters spelled out one by one, as on the phone.
    ("SPELLED", r"(?<![\w'])\p{L}(?:[ .,-]{1,2}\p{L}(?![\w'])){2,}+"),
    ("NUMBER", r"\p{N}++"),
)


RULES = tuple(Rule(kind, regex.compile(pattern, regex.IGNORECASE)) for kind, pattern in _PATTERNS)
