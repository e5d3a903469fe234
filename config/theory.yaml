# The figures on exact information and stability. scripts/fcmi/exact/studies.py computes each.

exact_subsets:
  reading: >-
    Two exact bounds on the gap, against the size of the subsets that they are taken over. The one
    from the weights says nothing, while the one from the predictions stays near the gap. Lower is
    tighter.
  settings: { n: 10, supersamples: 8, noise: 0.1, seed: 0 }
  layout:
    title: A threshold learner that hides its data in its weights
    x_label: Subset size m
    loss_label: 0-1 loss
    note: "All 1,024 masks of 8 supersamples, n = 10. Bands: one standard deviation."

exact_ensemble:
  reading: >-
    The exact information in the predictions of an ensemble, against its number of members. It stays
    below the sum of the information in its members.
  settings: { n: 8, members: 5, supersamples: 10, noise: 0.1, seed: 0 }
  layout:
    title: An ensemble of stumps, and the sum of its members
    x_label: Members
    y_label: f-CMI (nats)
    note: "All masks and seeds of 10 supersamples, n = 8. Bands: one standard deviation."

exact_vc:
  reading: >-
    The exact information in the predictions against n, beside the limit that the VC dimension sets
    on it. The limit holds where it lies above.
  settings: { n: [2, 4, 6, 8, 10, 12], supersamples: 10, noise: 0.1, seed: 0 }
  layout:
    title: Thresholds, of VC dimension 1
    x_label: n
    y_label: f-CMI (nats)
    note: "All masks of 10 supersamples. Band: one standard deviation."

exact_convergence:
  reading: >-
    The plug-in estimate of the bound against the number of masks. Its distance from the exact value
    is its bias.
  settings: { n: 10, masks: [4, 16, 64, 256, 1024, 4096], repeats: 20, noise: 0.1, seed: 0 }
  layout:
    title: The plug-in estimate converges on the exact bound
    x_label: Random masks
    loss_label: 0-1 loss
    log_x: true
    note: "A threshold learner on one supersample, n = 10. Band: one standard deviation of 20 repeats."

stability_ridge:
  reading: >-
    The gap against n, beside two bounds that follow from how little the predictions change when one
    example is replaced. Lower is tighter.
  settings: { n: [20, 40, 80, 160, 320], alpha: 10, trials: 100, repeats: 4, seed: 0 }
  layout:
    title: Ridge regression on the diabetes data
    x_label: n
    loss_label: absolute loss, cut off at 1
    even: true
    zoom: [gap, direct_bound]
    note: "Loss min(1, |error|), 100 replacements an estimate. Bands: one standard deviation of 4 estimates."
