"""The names of curves. The planner imports this, so it imports no plotting library.

A curve is `BOUND` or `BOUND:SCOPE`, after `corrected:` if it is the corrected estimate.
"""

from collections.abc import Mapping, Sequence

FLOOR, CORRECTED = "floor:", "corrected:"
LABELS = {
    "gap": "Generalization gap",
    "fcmi": "f-CMI",
    "ecmi": "e-CMI",
    "binary_kl": "Binary KL",
    "binary_kl_risk": "Binary KL + Ln",
    "binary_js": "Binary JS",
    "loss_difference_cmi": "Loss difference CMI",
    "f_kl": "f-KL",
    "f_hellinger": "f-Hellinger (oracle)",
    "f_js": "f-JS (oracle)",
    "sgld": "SGLD bound",
    "sgld_published": "SGLD bound, as published",
    "prediction_based": "Prediction-based (theorem 3.1)",
    "weight_based": "Weight-based (theorem 2.6)",
    "exact_fcmi": "Exact f-CMI",
    "plug_in": "Plug-in estimate",
    "vc_bound": "VC bound (theorem 4.1)",
    "stability_bound": "Theorem 4.2",
    "direct_bound": "Direct bound, min(1, \N{GREEK SMALL LETTER GAMMA}\N{GREEK SMALL LETTER BETA})",
}
TRADED = {
    "bound": "Bound on the gap",
    "gap": LABELS["gap"],
    "auc": "AUC of the membership attack",
    "tpr_1": "True-positive rate at 1% false positives",
    "tpr_01": "True-positive rate at 0.1% false positives",
    "nats": "Information in the scores (nats)",
    "epsilon": "Lower bound on \N{GREEK SMALL LETTER EPSILON}",
}
"""The columns of a study's table that are set against the test error. Lower is better in each."""
AUDITED = {
    "audit:auc": "Attack: AUC",
    "audit:tpr_1": "Attack: true positives at 1% false",
    "audit:tpr_01": "Attack: true positives at 0.1% false",
    "audit:nats": "Attack: information (nats)",
    "audit:epsilon": TRADED["epsilon"],
}
"""The curves that come from a membership audit."""


def parts_of(curve: str) -> tuple[str, str]:
    """The bound, and the scope if it is spelled out."""
    bound, _, scope = curve.removeprefix(CORRECTED).partition(":")
    return bound, scope


def label(curve: str, others: Sequence[str], names: Mapping[str, str]) -> str:
    """For a legend or a heading. The scope is named unless all the curves are conditional."""
    bound, scope = parts_of(curve)
    for spelling in (curve, curve.removesuffix(":conditional"), f"{curve}:conditional"):
        if spelling in names:
            return names[spelling]
    if curve in AUDITED:
        return AUDITED[curve]
    others = [other for other in others if other not in AUDITED]
    name = LABELS.get(bound, bound[:1].upper() + bound[1:].replace("_", " "))
    mixed = any(parts_of(other)[1] not in ("", "conditional") for other in (curve, *others))
    details = [scope] if scope and mixed else []
    if curve.startswith(CORRECTED):
        details.append("corrected")
    elif CORRECTED + curve in others:
        details.append("plug-in")
    return f"{name} ({', '.join(details)})" if details else name
