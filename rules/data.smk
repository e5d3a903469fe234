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
        job=job("data.pool", settings=KEYED.pool_settings, location=CONFIG.location),
    shell:
        RUN_JOB


rule weights:
    """Obtain a pretrained network's weights, and check that they fit it."""
    output:
        paths.WEIGHTS,
    log:
        paths.log("weights/{key}"),
    conda:
        "../envs/training.yaml"
    params:
        job=job("data.weights", learner=KEYED.learner, location=CONFIG.location),
    shell:
        RUN_JOB


rule model:
    """Obtain the settings and tensors of a Hugging Face model."""
    output:
        directory(paths.MODEL),
    log:
        paths.log("model/{key}"),
    conda:
        "../envs/training.yaml"
    params:
        job=job("data.model", embedding=KEYED.embedding),
    shell:
        RUN_JOB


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
        "../envs/embedding.yaml"
    threads: 4
    resources:
        **CLUSTER.for_either(KEYED.may_use_gpu, KEYED.embedding_minutes),
        mem_mb=memory(6000, per_input_mb=2),
    params:
        job=job("data.features", embedding=KEYED.embedding, placement=CONFIG.placement),
    shell:
        RUN_JOB


rule named_features:
    """An experiment's features, under its name."""
    input:
        source=EXPERIMENT.features,
    output:
        paths.EMBEDDED,
    log:
        paths.log("named_features/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("tracing.copy"),
    shell:
        RUN_JOB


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
        job=job(
            "data.supersamples",
            settings=KEYED.draw_settings,
            n=KEYED.n,
            supersamples=wildcard("supersamples"),
        ),
    shell:
        RUN_JOB


rule masks:
    """Toss the coins that choose each run's side of each pair."""
    output:
        paths.MASKS,
    log:
        paths.log("masks/{key}/n{n}/s{supersamples}_r{runs}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job(
            "data.masks",
            settings=KEYED.draw_settings,
            n=KEYED.n,
            supersamples=wildcard("supersamples"),
            runs=wildcard("runs"),
        ),
    shell:
        RUN_JOB
