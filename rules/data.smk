# Pools and weights may need a download, so they are made on the submitting machine.
localrules:
    pool,
    weights,
    masks,


rule pool:
    """Read or download a data set, verify it, choose its classes and add label noise."""
    output:
        "results/pools/{key}.npz",
    log:
        "results/logs/pool/{key}.log",
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("make_pool.py"),
        location=KEYED.location,
        settings=KEYED.pool_settings,
    shell:
        "{params.program:q} --settings {params.settings:q}"
        " --location {params.location:q} --output {output:q} 2> {log:q}"


rule weights:
    """Obtain a pretrained network's weights, and check that they fit it."""
    output:
        "results/weights/{key}.safetensors",
    log:
        "results/logs/weights/{key}.log",
    conda:
        "../envs/training.yaml"
    params:
        program=program("fetch_weights.py"),
        location=KEYED.location,
        learner=KEYED.learner_settings,
    shell:
        "{params.program:q} --learner {params.learner:q}"
        " --location {params.location:q} --output {output:q} 2> {log:q}"


rule supersamples:
    """Draw n pairs of examples for each supersample of a block."""
    input:
        pool=KEYED.pool_files,
    output:
        "results/supersamples/{key}/n{n}/s{supersamples}.npz",
    log:
        "results/logs/supersamples/{key}/n{n}/s{supersamples}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        mem_mb=memory(1000, per_input_mb=3),
        runtime=minutes(10),
    params:
        program=program("draw_supersamples.py"),
        settings=KEYED.draw_settings,
    shell:
        "{params.program:q} --pool {input.pool:q}"
        " --settings {params.settings:q} --n {wildcards.n}"
        " --supersamples {wildcards.supersamples} --output {output:q} 2> {log:q}"


rule masks:
    """Toss the coins that choose each run's side of each pair."""
    output:
        "results/masks/{key}/n{n}/s{supersamples}_r{runs}.npz",
    log:
        "results/logs/masks/{key}/n{n}/s{supersamples}_r{runs}.log",
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("draw_masks.py"),
        settings=KEYED.draw_settings,
    shell:
        "{params.program:q} --settings {params.settings:q} --n {wildcards.n}"
        " --supersamples {wildcards.supersamples} --runs {wildcards.runs}"
        " --output {output:q} 2> {log:q}"
