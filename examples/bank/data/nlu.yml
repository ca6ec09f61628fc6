# Model-written and model-labelled.
version: "3.1"

nlu:
- intent: transfer
  examples: |
    - send [£20](amount) to [Tom](payee)
    - transfer [fifty pounds](amount) to [Priya Shah](payee) [tomorrow](date)
    - pay [Marek](payee) [£130](amount) on [Monday](date)
    - I want to send some money to [Grace](payee)
    - can you pay [Omar Haddad](payee) [next Tuesday](date)
    - make a transfer of [75 euros](amount)
    - I need to make a payment on [3 June](date)
    - please send [Lucy](payee) [twelve pounds](amount) [today](date)
    - move [£300](amount) to [Ben Carter](payee) on [Saturday](date)
    - I'd like to transfer money
    - send money to [Nadia](payee) on [Thursday](date)
    - pay [$45](amount) to [Wei](payee) from my [savings](account)
    - set up a payment to [Joseph Adeyemi](payee) for [next Wednesday](date)
    - transfer some money to [Ella](payee) please
- intent: balance
  examples: |
    - what is my balance
    - how much do I have in [savings](account)
    - show my [current](account) balance
    - check the balance of my [deposit account](account)
    - how much money is left
    - what have I got in my [main account](account)
    - am I overdrawn
    - tell me the balance please
    - is there anything in my [savings](account)
    - how much is in my account
- intent: inform
  examples: |
    - [£25](amount)
    - [sixty pounds](amount)
    - make it [£9.99](amount)
    - [two hundred euros](amount) please
    - it's [18 pounds](amount)
    - [thirty five pounds](amount)
    - to [Hannah](payee)
    - it's for [Diego Marin](payee)
    - [tomorrow](date)
    - on [Sunday](date)
    - [next Monday](date) please
- intent: affirm
  examples: |
    - yes
    - yes please
    - go ahead
    - that's right
    - correct
    - sure
    - ok do it
    - yep
    - sounds good
    - confirm
- intent: deny
  examples: |
    - no
    - no thanks
    - cancel that
    - stop
    - not now
    - that's wrong
    - nope
    - never mind
    - forget it
    - no, cancel
- intent: faq/fees
  examples: |
    - is there a fee
    - what are your fees
    - do you charge for transfers
    - what does a payment cost
    - are transfers free
    - will I be charged
    - any charges for this
    - how high is the fee
    - is it free of charge
    - tell me about your charges
- intent: faq/hours
  examples: |
    - when are you open
    - what are your opening hours
    - what time does the branch close
    - are you open at weekends
    - when does the branch open
    - how late are you open
    - opening times please
    - is the branch open now
    - when do you close
    - which days is the bank open
- synonym: savings
  examples: |
    - deposit account
    - piggy bank
- synonym: current
  examples: |
    - main account
