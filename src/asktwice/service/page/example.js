// An invented note and its summary. On purpose, the summary has a wrong dose of apixaban and leaves out the allergy.

export const EXAMPLE = {
  omissions: true,
  reply: `You were in hospital for three days with a fast, irregular heartbeat called atrial fibrillation.

**Your medicines**

- Take apixaban 25 mg twice a day to prevent a stroke.
- Take bisoprolol 5 mg every morning.
- Stop taking aspirin and ibuprofen.

Your GP will check your kidney function in two weeks. We wish you a smooth recovery.`,
  source: `DISCHARGE NOTE
84-year-old woman, 56 kg. Admitted for three days with palpitations.
Diagnosis: new atrial fibrillation with a fast ventricular rate.
Allergies: penicillin (rash).

Started:
Apixaban 2.5 mg twice daily, for stroke prevention.
Bisoprolol 5 mg every morning.

Stopped:
Aspirin 75 mg.
Ibuprofen.

Follow-up: GP to check renal function in two weeks.`,
};
