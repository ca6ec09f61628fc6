version: "3.1"

rules:
- rule: start a transfer
  steps:
  - intent: transfer
  - action: transfer_form
  - active_loop: transfer_form
- rule: ask to confirm it
  condition:
  - active_loop: transfer_form
  steps:
  - action: transfer_form
  - active_loop: null
  - slot_was_set:
    - requested_slot: null
  - action: utter_transfer
- rule: confirmed
  steps: [{intent: affirm}, {action: utter_affirm}]
- rule: refused
  steps: [{intent: deny}, {action: utter_deny}]
- rule: a balance
  steps: [{intent: balance}, {action: utter_balance}]
- rule: a question
  steps: [{intent: faq}, {action: utter_faq}]
- rule: anything else
  steps: [{intent: nlu_fallback}, {action: utter_rephrase}]
