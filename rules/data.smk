# Pools, weights and models may need a download, so they are made on the submitting machine.
localrules:
    pool,
    weights,
    model,
    named_features,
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


rule model:
    """Obtain the settings and tensors of a Hugging Face model."""
    output:
        directory("results/models/{key}"),
    log:
        "results/logs/model/{key}.log",
    conda:
        "../envs/training.yaml"
    params:
        program=program("fetch_model.py"),
        embedding=KEYED.embedding,
    shell:
        "{params.program:q} --embedding {params.embedding:q} --output {output:q} 2> {log:q}"


rule embed:
    """Turn a pool's images or text into features, once for all learners and all n."""
    input:
        pool=KEYED.pool_files,
        model=KEYED.model_folder,
    output:
        update("results/features/{key}.npz"),
    log:
        "results/logs/embed/{key}.log",
    conda:
        "../envs/training.yaml"
    threads: 4
    resources:
        **CLUSTER.for_either(KEYED.may_use_gpu, KEYED.embedding_minutes),
        mem_mb=memory(6000, per_input_mb=2),
    params:
        program=program("embed_pool.py"),
        placement=KEYED.placement,
        embedding=KEYED.embedding,
    shell:
        "{params.program:q} --pool {input.pool:q} --model {input.model:q}"
        " --embedding {params.embedding:q} --placement {params.placement:q}"
        " --output {output:q} 2> {log:q}"


rule named_features:
    """An experiment's features, under its name."""
    input:
        source=EXPERIMENT.features,
        recipe=recipe("named_features"),
    output:
        "results/embedded/{experiment}.npz",
    log:
        "results/logs/named_features/{experiment}.log",
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("copy_file.py"),
    shell:
        "{params.program:q} --source {input.source:q} --output {output:q} 2> {log:q}"


rule supersamples:
    """Draw n pairs of examples for each supersample of a block."""
    input:
        pool=KEYED.inputs_to_draw,
    output:
        "results/supersamples/{key}/n{n}/s{supersamples}.npz",
    log:
        "results/logs/supersamples/{key}/n{n}/s{supersamples}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=10),
        mem_mb=memory(1000, per_input_mb=3),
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
