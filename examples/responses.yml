# Model-written answers for three of the built-in bundle's intents, in the form of a Rasa domain.
version: "3.1"
responses:
  utter_card_arrival:
    - text: Sorry for the wait, {person}. A new card takes up to seven working days.
    - text: Sorry for the wait. A new card takes up to seven working days.
  utter_lost_or_stolen_card:
    - text: |
        Freeze the card in the app now.
        Then order a new one under Cards.
  utter_change_pin:
    - text: You can change your PIN at any of our cash machines.
  utter_default:
    - text: I cannot answer that just now. Please try again later.
