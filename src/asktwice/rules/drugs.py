"""Which words name a drug, which names are one drug, and which are easily mistaken for each other."""

import re

from rapidfuzz.distance import Indel, Levenshtein, Prefix

from asktwice.prose.words import word_set

# Generic names end, or begin, with a stem that marks their class.
_STEM = re.compile(
    r"[a-z]{2,}(?:[a-z]pril|sartan|olol|[ai]lol|statin|azole?|m[iy]cin|kacin|cillin|cycline|oxacin|penem|[a-z]vir"
    r"|[a-z]mab|[a-z]nib|parib|ciclib|zomib|dipine|[st]emide|etanide|thiazide|parin|xaban|gatran|grel|grelor"
    r"|gliptin|gliflozin|glutide|natide|patide|formin|glitazone|glinide|azepam|azolam|oxetine|alopram|faxine"
    r"|triptyline|pramine|[ae]pine|[ai]done|peridol|[a-z]azine|xyzine|irizine|caine|setron|[at]idine|tadine"
    r"|triptan|profen|coxib|fenac|oxicam|codone|morphone|orphine|fentanil|adol|[ai]sone|olone|[so]onide|[ue]terol"
    r"|oterol|tamol|tropium|lukast|phylline|dronate|platin|taxel|rubicin|[uo]dine|abine|tecan|poside|fosfamide"
    r"|phamide|trexate|rozole|lutamide|limus|osin|afil|steride|fibrate|barbital|racetam|trigine|toin|curium"
    r"|uronium|flurane|stigmine|ephrine|edrine|[tp]amine|iramine|amide|ridine|azone|arone|thyronine|fungin"
    r"|prost|estrel|gestone|diol|ercept|relin|pressin|quine|purinol|uracil|furantoin|zolid|giline|ilide)"
    r"|(?:cef|ceph(?!al[ioguay])|sul(?:f|ph)a(?!t))[a-z]{4,}|vin[a-z]{4,}ine|gl[iy][a-z]{3,}ide"
)
_NOT_DRUGS = word_set(
    "magazine cholesterol histidine cytidine pyrimidine pyridine uridine iodine myosin tropomyosin histamine "
    "glutamine ceramide amide supine alpine porcupine myostatin thymidine undone abandone lysosone equine "
    "cephalic philippine phenylalanine polyamine catecholamine monoamine"
)
# A generic name, then its other names. Those with no stem are known only from this list.
_NAMES = (
    "paracetamol acetaminophen tylenol panadol, aspirin, ibuprofen advil motrin nurofen, naproxen aleve, "
    "celecoxib celebrex, morphine, diamorphine, codeine, fentanyl, methadone, pethidine meperidine demerol, "
    "oxycodone oxycontin, hydromorphone dilaudid, tramadol ultram, naloxone narcan, naltrexone, "
    "warfarin coumadin, heparin, apixaban eliquis, rivaroxaban xarelto, enoxaparin lovenox clexane, "
    "clopidogrel plavix, digoxin lanoxin, digitoxin, furosemide frusemide lasix, spironolactone aldactone, "
    "eplerenone, amiloride, amlodipine norvasc, verapamil, diltiazem cardizem, clonidine, minoxidil, "
    "nitroglycerin, nitroprusside, adenosine, atropine, epinephrine adrenaline epipen, "
    "norepinephrine noradrenaline, atorvastatin lipitor, rosuvastatin crestor, simvastatin zocor, "
    "ezetimibe, penicillamine, lispro humalog, humulin, novolog novorapid, novolin, dipyridamole, "
    "dimenhydrinate, dexamfetamine dextroamphetamine, glargine lantus, lurasidone latuda, gemfibrozil, "
    "lisinopril zestril, losartan cozaar, metoprolol lopressor toprol, insulin, glucagon, "
    "metformin glucophage, glibenclamide glyburide, semaglutide ozempic wegovy, "
    "levothyroxine thyroxine synthroid, lithium, sertraline zoloft, fluoxetine prozac, citalopram celexa, "
    "escitalopram lexapro, paroxetine paxil, duloxetine cymbalta, bupropion wellbutrin, buspirone, "
    "trazodone, olanzapine zyprexa, quetiapine seroquel, alprazolam xanax, diazepam valium, "
    "lorazepam ativan, clonazepam klonopin, zolpidem ambien, zopiclone, melatonin, methylphenidate ritalin, "
    "donepezil aricept, memantine, levodopa, carbidopa, methyldopa, ropinirole, gabapentin neurontin, "
    "pregabalin lyrica, lamotrigine lamictal, levetiracetam keppra, valproate depakote, topiramate topamax, "
    "baclofen, phenobarbital phenobarbitone, propofol, lidocaine lignocaine, salbutamol albuterol ventolin, "
    "cetirizine zyrtec, loratadine claritin, fexofenadine allegra, diphenhydramine benadryl, "
    "chlorphenamine chlorpheniramine, ranitidine zantac, famotidine pepcid, omeprazole prilosec losec, "
    "esomeprazole nexium, pantoprazole protonix, ondansetron zofran, mesalazine mesalamine, lactulose, "
    "senna, bisacodyl, docusate, colchicine, azathioprine, mercaptopurine, ciclosporin, cycloserine, "
    "mycophenolate, hydroxyurea hydroxycarbamide, tamoxifen, raloxifene, clomifene, misoprostol, "
    "mifepristone, oxytocin, sildenafil viagra, tamsulosin flomax, oxybutynin, isotretinoin accutane, "
    "tretinoin, penicillin, amoxicillin amoxil, azithromycin zithromax, ciprofloxacin cipro, "
    "cefalexin keflex, metronidazole flagyl, trimethoprim, rifampicin rifampin, rifaximin, isoniazid, "
    "ethambutol, chloramphenicol, dapsone, terbinafine lamisil, fluconazole diflucan, amphotericin, "
    "ivermectin, praziquantel, quinine, ribavirin, oseltamivir tamiflu, interferon, acetylcysteine, "
    "flumazenil, disulfiram, varenicline, alteplase, riluzole"
)
# Names that are known to be mistaken for each other, though their letters are not much alike.
_CONFUSED = (
    "morphine hydromorphone, ephedrine epinephrine, risperidone ropinirole, zantac xanax, zantac zyrtec, "
    "celexa zyprexa, lantus latuda, plavix paxil, lasix losec, prilosec prozac, klonopin clonidine, "
    "methadone methylphenidate, alprazolam lorazepam, oxycodone hydrocodone, paclitaxel docetaxel, "
    "fluoxetine duloxetine, fluoxetine paroxetine, sitagliptin sumatriptan, sertraline cetirizine, "
    "medroxyprogesterone methylprednisolone, lamotrigine labetalol"
)
_VARIANTS = re.compile(r"ph|y|k|(?<=[tc])h|[ao](?=e.)|(.)(?=\1)|e?s?$")
_ORDINARY_ENDING = re.compile(
    r"(?:[st]ion|ing|ed|ly|is|oma|[ms]ia|gia|ache|ness|ment|[ae]nce|[ae]nt|ous|ive|[aiu]l?ar|ic|al|ure|y|s|er|um"
    r"|ism|[ao]se|cyte|ea)$"
)


def _respelled(name: str) -> str:
    """One spelling for cephalexin and cefalexin, or for cyclosporine and ciclosporin."""
    return _VARIANTS.sub(lambda found: {"ph": "f", "y": "i", "k": "c"}.get(found[0], ""), name)


_GENERIC = {
    _respelled(name): _respelled(names.split()[0]) for names in _NAMES.split(", ") for name in names.split()
}
_CONFUSED_PAIRS = {frozenset(map(_respelled, pair.split())) for pair in _CONFUSED.split(", ")}


def drug_named(word: str) -> str | None:
    """One spelling of the generic name, if a lower-case word names a drug."""
    if not 5 <= len(word) <= 30 or (single := word.removesuffix("s")) in _NOT_DRUGS:
        return None
    name = _respelled(word)
    return _GENERIC.get(name) or (name if _STEM.fullmatch(word) or _STEM.fullmatch(single) else None)


def could_be_a_name(word: str) -> bool:
    """Whether a word that stands where a drug would could be a brand or a drug that is not known here."""
    return 5 <= len(word) <= 30 and word.isascii() and word.isalpha() and not _ORDINARY_ENDING.search(word)


def look_alike(first: str, second: str) -> bool:
    """Whether two names differ, yet begin alike or are a few letters apart."""
    if abs(len(first) - len(second)) > 2 and not (drug_named(first) and drug_named(second)):
        return False  # A brand is often its generic name cut short.
    first, second = _respelled(first), _respelled(second)
    if first == second or first.startswith(second) or second.startswith(first):
        return False
    shared = Prefix.similarity(first, second)
    likeness = Indel.normalized_similarity(first, second)
    return (
        shared >= (3 if min(len(first), len(second)) >= 11 else 4)
        or frozenset((first, second)) in _CONFUSED_PAIRS
        or likeness >= {0: 0.8, 1: 0.66, 2: 0.55}.get(shared, 0.45)
        or Levenshtein.distance(first, second) <= min(len(first), len(second)) // 4
    )
