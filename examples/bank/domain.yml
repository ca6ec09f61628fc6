version: "3.1"

intents: [transfer, balance, inform, affirm, deny, faq]
entities: [amount, payee, date, account]

slots:
  amount:
    type: any
    mappings: [{type: from_entity, entity: amount}]
  payee:
    type: any
    mappings: [{type: from_entity, entity: payee}]
  date:
    type: any
    mappings: [{type: from_entity, entity: date}]
  account:
    type: any
    initial_value: current
    mappings: [{type: from_entity, entity: account}]

forms:
  transfer_form:
    required_slots: [payee, amount, date]

responses:
  utter_ask_payee:
  - text: Who is it for?
  utter_ask_amount:
  - text: How much?
  utter_ask_date:
  - text: On which day?
  utter_transfer:
  - text: Send {amount} to {payee} on {date}?
  utter_affirm:
  - text: Done.
  utter_deny:
  - text: Nothing was sent.
  utter_balance:
  - text: Here is your {account} account.
  utter_faq/fees:
  - text: Transfers are free.
  utter_faq/hours:
  - text: Branches open from nine to five.
  utter_rephrase:
  - text: Sorry, I can only help with transfers and balances.
