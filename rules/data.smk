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
        paths.POOL,
    log:
        paths.log("pool/{key}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("make_pool.py"),
        location=unwatched(KEYED.location),
        settings=unwatched(KEYED.pool_settings),
    shell:
        "{params.program:q} --settings {params.settings:q}"
        " --location {params.location:q} --output {output:q} 2> {log:q}"


rule weights:
    """Obtain a pretrained network's weights, and check that they fit it."""
    output:
        paths.WEIGHTS,
    log:
        paths.log("weights/{key}"),
    conda:
        "../envs/training.yaml"
    params:
        program=program("fetch_weights.py"),
        location=unwatched(KEYED.location),
        learner=unwatched(KEYED.learner_settings),
    shell:
        "{params.program:q} --learner {params.learner:q}"
        " --location {params.location:q} --output {output:q} 2> {log:q}"


rule model:
    """Obtain the settings and tensors of a Hugging Face model."""
    output:
        directory(paths.MODEL),
    log:
        paths.log("model/{key}"),
    conda:
        "../envs/training.yaml"
    params:
        program=program("fetch_model.py"),
        embedding=unwatched(KEYED.embedding),
    shell:
        "{params.program:q} --embedding {params.embedding:q} --output {output:q} 2> {log:q}"


rule embed:
    """Turn a pool's images or text into features, once for all learners and all n."""
    input:
        pool=KEYED.pool_files,
        model=KEYED.model_folder,
    output:
        update(paths.FEATURES),
    log:
        paths.log("embed/{key}"),
    conda:
        "../envs/training.yaml"
    threads: 4
    resources:
        **CLUSTER.for_either(KEYED.may_use_gpu, KEYED.embedding_minutes),
        mem_mb=memory(6000, per_input_mb=2),
    params:
        program=program("embed_pool.py"),
        placement=unwatched(KEYED.placement),
        embedding=unwatched(KEYED.embedding),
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
        paths.EMBEDDED,
    log:
        paths.log("named_features/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("copy_file.py"),
    shell:
        "{params.program:q} --source {input.source:q} --output {output:q} 2> {log:q}"


rule supersamples:
    """Draw n pairs of examples for each supersample of a block."""
    input:
        pool=KEYED.pool_files,
        features=KEYED.features_files,
    output:
        paths.SUPERSAMPLES,
    log:
        paths.log("supersamples/{key}/n{n}/s{supersamples}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=10),
        mem_mb=memory(1000, per_input_mb=3),
    params:
        program=program("draw_supersamples.py", flags=["features"]),
        settings=unwatched(KEYED.draw_settings),
    shell:
        "{params.program:q} --pool {input.pool:q}"
        " --settings {params.settings:q} --n {wildcards.n}"
        " --supersamples {wildcards.supersamples} --output {output:q} 2> {log:q}"


rule masks:
    """Toss the coins that choose each run's side of each pair."""
    output:
        paths.MASKS,
    log:
        paths.log("masks/{key}/n{n}/s{supersamples}_r{runs}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("draw_masks.py"),
        settings=unwatched(KEYED.draw_settings),
    shell:
        "{params.program:q} --settings {params.settings:q} --n {wildcards.n}"
        " --supersamples {wildcards.supersamples} --runs {wildcards.runs}"
        " --output {output:q} 2> {log:q}"
