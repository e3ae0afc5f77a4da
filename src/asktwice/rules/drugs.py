"""Which words name a drug, which names are one drug, and which are easily mistaken for each other."""

import re

from rapidfuzz.distance import Indel, Levenshtein, Prefix

from asktwice.prose.words import word_set

# Generic names end, or begin, with a stem that marks their class.
_STEM = re.compile(
    r"[a-z]{2,}(?:[a-z]pril|sartan|olol|[ai]lol|statin|azole?|m[iy]cin|kacin|cillin|cycline|oxacin|penem"
    r"|[a-z]vir|[a-z]mab|[a-z]nib|parib|ciclib|zomib|dipine|[st]emide|etanide|thiazide|parin|xaban|gatran"
    r"|grel|grelor|gliptin|gliflozin|glutide|natide|patide|formin|glitazone|glinide|azepam|azolam|oxetine"
    r"|alopram|faxine|triptyline|pramine|[ae]pine|[ai]done|peridol|[a-z]azine|xyzine|irizine|caine|setron"
    r"|[at]idine|tadine|triptan|profen|coxib|fenac|oxicam|codone|morphone|orphine|fentanil|adol|[ai]sone"
    r"|olone|[so]onide|[ue]terol|oterol|tamol|tropium|lukast|phylline|dronate|platin|taxel|rubicin|[uo]dine"
    r"|abine|tecan|poside|fosfamide|phamide|trexate|rozole|lutamide|limus|osin|afil|steride|fibrate|barbital"
    r"|racetam|trigine|toin|curium|uronium|flurane|stigmine|ephrine|edrine|[tp]amine|iramine|amide|ridine"
    r"|azone|arone|thyronine|fungin|prost|estrel|gestone|diol|ercept|relin|pressin|quine|purinol|uracil"
    r"|furantoin|zolid|giline|ilide)"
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
    "norepinephrine noradrenaline, atorvastatin lipitor, rosuvastatin crestor, simvastatin zocor, ezetimibe, "
    "penicillamine, lispro humalog, humulin, novolog novorapid, novolin, dipyridamole, dimenhydrinate, "
    "dexamfetamine dextroamphetamine, glargine lantus, lurasidone latuda, gemfibrozil, lisinopril zestril, "
    "losartan cozaar, metoprolol lopressor toprol, insulin, glucagon, metformin glucophage, "
    "glibenclamide glyburide, semaglutide ozempic wegovy, levothyroxine thyroxine synthroid, lithium, "
    "sertraline zoloft, fluoxetine prozac, citalopram celexa, escitalopram lexapro, paroxetine paxil, "
    "duloxetine cymbalta, bupropion wellbutrin, buspirone, trazodone, olanzapine zyprexa, "
    "quetiapine seroquel, alprazolam xanax, diazepam valium, lorazepam ativan, clonazepam klonopin, "
    "zolpidem ambien, zopiclone, melatonin, methylphenidate ritalin, donepezil aricept, memantine, levodopa, "
    "carbidopa, methyldopa, ropinirole, gabapentin neurontin, pregabalin lyrica, lamotrigine lamictal, "
    "levetiracetam keppra, valproate depakote, topiramate topamax, baclofen, phenobarbital phenobarbitone, "
    "propofol, lidocaine lignocaine, salbutamol albuterol ventolin, cetirizine zyrtec, loratadine claritin, "
    "fexofenadine allegra, diphenhydramine benadryl, chlorphenamine chlorpheniramine, ranitidine zantac, "
    "famotidine pepcid, omeprazole prilosec losec, esomeprazole nexium, pantoprazole protonix, "
    "ondansetron zofran, mesalazine mesalamine, lactulose, senna, bisacodyl, docusate, colchicine, "
    "azathioprine, mercaptopurine, ciclosporin, cycloserine, mycophenolate, hydroxyurea hydroxycarbamide, "
    "tamoxifen, raloxifene, clomifene, misoprostol, mifepristone, oxytocin, sildenafil viagra, "
    "tamsulosin flomax, oxybutynin, isotretinoin accutane, tretinoin, penicillin, amoxicillin amoxil, "
    "azithromycin zithromax, ciprofloxacin cipro, cefalexin keflex, metronidazole flagyl, trimethoprim, "
    "rifampicin rifampin, rifaximin, isoniazid, ethambutol, chloramphenicol, dapsone, terbinafine lamisil, "
    "fluconazole diflucan, amphotericin, ivermectin, praziquantel, quinine, ribavirin, oseltamivir tamiflu, "
    "interferon, acetylcysteine, flumazenil, disulfiram, varenicline, alteplase, riluzole, "
    "empagliflozin jardiance, dapagliflozin farxiga forxiga, sitagliptin januvia, dabigatran pradaxa, "
    "ticagrelor brilinta, carvedilol coreg, bumetanide bumex, montelukast singulair, prednisone deltasone, "
    "dexamethasone decadron, venlafaxine effexor, aripiprazole abilify, risperidone risperdal, "
    "haloperidol haldol, phenytoin dilantin, carbamazepine tegretol, sumatriptan imitrex, "
    "alendronate alendronic fosamax, allopurinol zyloprim, ceftriaxone rocephin, levofloxacin levaquin, "
    "nitrofurantoin macrobid, valaciclovir valtrex, metoclopramide reglan, adalimumab humira, "
    "ketorolac toradol, diclofenac voltaren, indometacin, macrogol"
)
# Names that are known to be mistaken for each other, though their letters are not much alike.
_CONFUSED = (
    "morphine hydromorphone, ephedrine epinephrine, risperidone ropinirole, zantac xanax, zantac zyrtec, "
    "celexa zyprexa, lantus latuda, plavix paxil, lasix losec, prilosec prozac, klonopin clonidine, "
    "methadone methylphenidate, alprazolam lorazepam, oxycodone hydrocodone, paclitaxel docetaxel, "
    "fluoxetine duloxetine, fluoxetine paroxetine, sitagliptin sumatriptan, sertraline cetirizine, "
    "medroxyprogesterone methylprednisolone, lamotrigine labetalol"
)
# By class: the words that name it, and a pattern for the generic names of its members.
_CLASSES = {
    "anticoagulant": ("anticoagula thinner doac noac lmwh antithrombotic", "warfarin|parin|xaban|gatran"),
    "antiplatelet": ("antiplatelet dapt thinner antithrombotic", "aspirin|grel|dipyridamole"),
    "antibiotic": (
        "antibiotic abx antimicrobial antibacterial",
        "cillin|mycin|micin|kacin|cycline|oxacin|penem|^ce(f|ph)|^sulfam|nidazole|oxazole|trimethoprim"
        "|furantoin|zolid",
    ),
    "antiviral": ("antiviral antiretroviral", "vir$|vudine"),
    "antifungal": ("antifungal", "conazole|fungin|terbinafine|nystatin|amphotericin"),
    "NSAID": ("nsaid antiinflammator", "profen|coxib|fenac|oxicam|naproxen|indomet|ketorolac"),
    "opioid": ("opioid opiate narcotic", "codone|morph|orphine|fentan|adol|codeine|methadone|pethidine"),
    "painkiller": ("painkiller analgesi", "paracetamol|profen|naproxen|fenac|codone|morph|adol|codeine"),
    "steroid": ("steroid corticosteroid glucocorticoid", "[ai]sone|solone|nolone|sonide"),
    "statin": ("statin", "vastatin"),
    "beta blocker": ("beta betablocker", "olol|[ai]lol"),
    "ACE inhibitor": ("ace acei", "pril$"),
    "ARB": ("arb angiotensin", "sartan"),
    "diuretic": (
        "diuretic diures",
        "[st]emide|etanide|thiazide|spironolactone|eplerenone|indapamide|talidone",
    ),
    "antihypertensive": ("antihypertensive", "pril$|sartan|dipine|olol|thiazide|indapamide|doxazosin"),
    "diabetes medicine": (
        "antidiabetic hypoglycemics hypoglycaemics sulfonylurea sglt",
        "formin|gliptin|gliflozin|glutide|^gli|glitazone",
    ),
    "insulin": ("insulin", "insulin|glargine|lispro|novolog|humulin"),
    "antidepressant": (
        "antidepressant ssri snri",
        "oxetine|alopram|faxine|sertraline|triptyline|mirtazapine",
    ),
    "antipsychotic": ("antipsychotic neuroleptic", "[iz]apine|ridone|peridol|piprazole|promazine"),
    "sedative": ("sedative benzo hypnotic", "azepam|azolam|zolpidem|zopiclone"),
    "antiseizure medicine": (
        "antiseizure antiepileptic anticonvulsant",
        "iracetam|trigine|phenytoin|valpro|carbamazepine|topiramate|lacosamide",
    ),
    "PPI": ("ppi proton", "[eo]prazole"),
    "antihistamine": ("antihistamine", "irizine|tadine|fexofenadine|diphenhydramine|chlorphenamine"),
    "antiemetic": ("antiemetic", "setron|metoclopramide|cyclizine|prochlorperazine"),
    "laxative": ("laxative", "senna|lactulose|bisacodyl|docusate|macrogol"),
    "bisphosphonate": ("bisphosphonate", "dronate"),
    "immunosuppressant": (
        "immunosuppress dmard",
        "limus|ciclosporin|mycophenolate|azathioprine|trexate|[mx]umab|ximab",
    ),
    "chemotherapy": ("chemo cytotoxic", "platin|taxel|rubicin|tabine|tecan|poside|phamide|^vin|uracil"),
}
_VARIANTS = re.compile(r"ph|y|k|(?<=[tc])h|[ao](?=e.)|(.)(?=\1)|e?s?$")
_ORDINARY_ENDING = re.compile(
    r"(?:[st]ion|ing|ed|ly|is|oma|[ms]ia|gia|ache|ness|ment|[ae]nce|[ae]nt|ous|ive|[aiu]l?ar|ic|al|ure|y|s"
    r"|er|um|ism|[ao]se|cyte|ea)$"
)


def _respelled(name: str) -> str:
    """One spelling for cephalexin and cefalexin, or for cyclosporine and ciclosporin."""
    return _VARIANTS.sub(lambda found: {"ph": "f", "y": "i", "k": "c"}.get(found[0], ""), name)


_GENERIC = {
    _respelled(name): _respelled(names.split()[0]) for names in _NAMES.split(", ") for name in names.split()
}
_GENERIC_AS_WRITTEN = {_respelled(name): name for name, *_ in map(str.split, _NAMES.split(", "))}
_CONFUSED_PAIRS = {frozenset(map(_respelled, pair.split())) for pair in _CONFUSED.split(", ")}


def drug_named(word: str) -> str | None:
    """One spelling of the generic name, if a lower-case word names a drug."""
    if not 5 <= len(word) <= 30 or (single := word.removesuffix("s")) in _NOT_DRUGS:
        return None
    name = _respelled(word)
    return _GENERIC.get(name) or (name if _STEM.fullmatch(word) or _STEM.fullmatch(single) else None)


def classes_of(word: str) -> list[str]:
    """The classes of the drug that a lower-case word names."""
    generic = _GENERIC_AS_WRITTEN.get(drug_named(word) or "", word)
    return [name for name, (_, members) in _CLASSES.items() if re.search(members, generic)]


def class_named(word: str) -> list[str]:
    """The classes that a lower-case word names, as "anticoagulation" and "NSAIDs" do."""
    return [
        name
        for name, (words, _) in _CLASSES.items()
        if any(word.startswith(w) if len(w) > 4 else word.removesuffix("s") == w for w in words.split())
    ]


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
