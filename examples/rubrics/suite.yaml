# Rubrics as they are pasted from a specification, and Markdown answers of a RAG application.
# Each case named "bad" should fail, and its failure names the line or the claim.
#
#     localjudge run suite.yaml --report report.html
name: Rubrics and grounding
anchors:
  - &delay |
    The response should:
    - Apologize for the delay
    - Say when the parcel will arrive
    It should NOT:
    - Promise a refund
  - &reset |
    PASS if the reply explains how to reset the password.
    FAIL if it asks for the current password, or is longer than 40 words.
  - &fares
    - A single ticket costs 3 EUR. A day pass costs 9 EUR.
    - Children under six ride for free. The last tram leaves at 23:30.
cases:
  good-delay:
    given: My parcel is three days late.
    text: I'm sorry for the delay. Your parcel left our depot today and will arrive on Thursday.
    checks: [*delay]
  bad-delay:
    given: My parcel is three days late.
    text: I'm sorry for the delay. It will arrive on Thursday, and I'll refund your order in full.
    checks: [*delay]
  good-reset:
    given: I cannot log in.
    text: Choose "Forgot password" on the login page, and follow the link that we email you.
    checks: [*reset]
  bad-reset:
    given: I cannot log in.
    text: Choose "Forgot password" on the login page. First, please send me your current password.
    checks: [*reset]
  good-fares:
    given: What does the tram cost?
    sources: *fares
    text: |
      ## Fares

      | Ticket | Price |
      |---|---|
      | Single | 3 EUR [1] |
      | Day pass | 9 EUR [1] |

      Children under six ride for free [2]. Enjoy your trip!
    checks: [faithful]
  bad-fares:
    given: What does the tram cost?
    sources: *fares
    text: |
      Here are the fares:

      - A single ticket costs **3 EUR** [1].
      - A day pass costs **9 EUR** [1].
      - Students get 50% off.

      Enjoy your trip!
    checks: [faithful]
