"""Regular expressions for the cues that negate a finding or leave it open, and that end a cue's scope.

The scheme is ConText's (Harkema et al., 2009). medspaCy has it too, but pins a spaCy that cannot run beside NumPy 2.
"""

import re

from cxmind.reasoning.hedges import NOT_EXCLUDED

SENTENCE_END = re.compile(r"(?<!\d)\.|\.(?!\d)|[;!\n]")
_AMOUNT = (
    r"(?:small|tiny|trace|mild(?:ly)?|minimal|moderate|severe|stable|unchanged|persistent|residual|left|right|bi\w+)"
)
# After any of these a new statement begins. A list of denials is told from one by its "or".
CLAUSE_END = re.compile(
    r"\b(?:but|however|although|though|whereas|while|except|apart from|aside from|other than|besides|which|despite)\b"
    r"|(?:,|\band) (?=there\b|with\b|an?\b(?!.*\bn?or\b)|the\b(?!.*\bn?or\b))"
    rf"|(?:,|\band) (?={_AMOUNT}\b(?!.*\bn?or\b))|\bwith (?=an?\b|{_AMOUNT}\b|new\b|development\b)"
    r"|(?<=\bresolved) and |(?<=\bcleared) and |\band (?=(?:[\w-]+ ){1,3}(?:persists?|remains?|continues?|(?:has"
    r"|have) (?:increased|worsened|developed))\b)"
    r"|,(?= no\b)|\b(?=without\b|(?:and|with) no\b)"
)
# These hold a denial's word, and yet say that the finding is or may be there.
FALSE_DENIAL = re.compile(
    r"\b(?:no|without) (?:\w+ ){0,2}(?:changes?|increase|decrease|improvement|worsening|progression)\b(?! to\b)"
    r"|\bnot (?:\w+ )?(?:changed|resolved|improved|cleared|increased|only)\b"
    rf"|\b{NOT_EXCLUDED}\b"
    r"|\b(?:partial\w*|near\w*|almost|incomplete\w*|largely|mostly|some)[ -](?:\w+ )?(?:resol|clear)\w+"
    r"|\bnot (?:\w+ )?(?:seen|present|identified|visible) (?:previously|before|on (?:the )?(?:prior|previous))"
)
DENIES_NEXT = re.compile(
    r"\b(?:no|not|without|neither|nor|free of|clear of|negative for|absence of|resolution of|resolved|clearing of"
    r"|removal of|nil)\b"
)
DENIES_LAST = re.compile(
    r"\b(?:absent|resolved|cleared|removed|ruled out|excluded|no longer"
    r"|not (?:\w+ )?(?:seen|present|identified|visible|visuali[sz]ed|evident|demonstrated|appreciated))\b"
    r"|^\s*[:?=–—-]+\s*(?:none|no|negative|nil|neg)\b(?! (?:\w+ )?change)"
)
# A question, a condition or the past: the finding is neither affirmed nor denied.
RAISES_NEXT = re.compile(
    r"\b(?:(?:history|hx|risk) of|h/o|r/o|rule[ -]out|if|in case of|(?:to|please) (?:exclude|evaluate|assess|detect)"
    r"|(?:evaluat|assess|check|look|screen|monitor|sensitiv|treat)\w* for|(?:evaluation|detection|assessment) of)\b"
)
# Phrases that hold a finding's name, and mean something else.
OTHER_MEANINGS = re.compile(
    r"\b(?:(?:pericardial|joint|knee|shoulder) (?:effusion|fluid)s?|mass[ -](?:effect|index)|(?:bone|muscle|body) mass"
    r"|(?:subcutaneous|subq|surgical|soft[ -]tissue|chest wall|mediastinal) (?:emphysema|o?edema)"
    r"|(?:peripheral|leg|pedal|ankle|extremity|limb) o?edema|(?:thyroid|breast|skin) (?:nodule|mass)(?:e?s)?"
    r"|(?:vertebral|vertebral body|endplate) collapse|collapse of (?:the |a )?(?:\w+ ){0,2}(?:vertebra\w*|[tl]\d+))\b"
)
# A sentence with any of these plans a search or teaches, and says nothing of this film.
IN_GENERAL = re.compile(
    r"\b(?:to (?:determine|assess|evaluate|analy[sz]e|identify|diagnose|confirm|check)|look(?:s|ing)? (?:for|at)"
    r"|let['’]s|let us|whether"
    r"|(?:we|i|you)(?: (?:need|will|should|would|must|can|begin|start)|['’]ll)|typical(?:ly)? (?:\w+s|is|are"
    r"|\w+ed)\b(?<!findings)|typically|usually|often|commonly|generally"
    r"|can (?!be (?:seen|noted|observed|identified))\w+|should be (?:examined|checked|assessed|evaluated)|would"
    r"|is (?:defined"
    r"|characteri[sz]ed) (?:as|by))\b"
    r"|(?:^|[:,])\W*(?:\w+ly )?(?:check|assess|evaluate|examine|inspect|identify|observe|consider|ensure|review"
    r"|compare|search)\b"
)
# In a passage that also speaks in general, these show that a sentence is about the film at hand.
ON_THIS_FILM = re.compile(
    r"\b(?:(?:this|given|provided) (?:chest )?(?:x-ray|image|film|radiograph|case)|there (?:is|are|appears?)|no"
    r"|(?:is|are) (?:not )?(?:seen|noted|noticeable|observed|present|visible)|the (?:left|right|heart|lungs?)"
    r"|reveals)\b"
)
# What follows is only one explanation among others.
SPECULATION = re.compile(r"\b(?:could|may|might|possibly|such as)\b")
