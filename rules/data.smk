# These outputs lie under a key: a digest of all that decides their content. Pools, weights and
# models may need a download, so they are made on the submitting machine. Those that are costly
# are marked update(), so that Snakemake leaves them for the job, which keeps any that is whole.


rule pool:
    """Read or download a data set, verify it, choose its classes and add label noise."""
    input:
        data=get_data_files,
        damage=lambda w: FCMI.if_damaged(w.key),
    output:
        update("results/pools/{key}.npz"),
    log:
        "results/logs/pool/{key}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=job_settings(
            private=dict(pool=lambda w: get_variant(w).pool_settings, location=CONFIG.location)
        ),
    shell:
        "{params.job.command:q} jobs/pool.py --output {output} 2> {log}"


rule weights:
    """Obtain a pretrained network's weights, and check that they fit it."""
    input:
        damage=lambda w: FCMI.if_damaged(w.key),
    output:
        update("results/weights/{key}.safetensors"),
    log:
        "results/logs/weights/{key}.log",
    localrule: True
    conda:
        "../envs/training.yaml"
    params:
        job=job_settings(
            private=dict(
                learner=lambda w: get_variant(w).settings.learner, location=CONFIG.location
            )
        ),
    shell:
        "{params.job.command:q} jobs/weights.py --output {output} 2> {log}"


rule model:
    """Obtain the settings and tensors of a Hugging Face model."""
    input:
        damage=lambda w: FCMI.if_damaged(w.key),
    output:
        update(directory("results/models/{key}")),
    log:
        "results/logs/model/{key}.log",
    wildcard_constraints:
        key=r"\w+",
    localrule: True
    conda:
        "../envs/training.yaml"
    params:
        job=job_settings(private=dict(embedding=lambda w: get_variant(w).embedding)),
    shell:
        "{params.job.command:q} jobs/model.py --output {output} 2> {log}"


rule embed:
    """Turn a pool's images or text into features, once for all learners and all n."""
    input:
        pool=lambda w: get_variant(w).pool_files(),
        model=lambda w: f"results/models/{get_variant(w).model_key}",
        damage=lambda w: FCMI.if_damaged(w.key),
    output:
        update("results/features/{key}.npz"),
    log:
        "results/logs/embed/{key}.log",
    conda:
        "../envs/embedding.yaml"
    threads: 4
    resources:
        **CLUSTER.for_embedding(get_variant),
    params:
        job=job_settings(
            private=dict(embedding=lambda w: get_variant(w).embedding, placement=CONFIG.placement)
        ),
    shell:
        "{params.job.command:q} jobs/embed.py --pool {input.pool} --model {input.model}"
        " --output {output} 2> {log}"


rule named_features:
    """An experiment's features, under its name."""
    input:
        features=lambda w: lookups.features(get_point(w)),
        code=fingerprint("jobs/embed.py"),
    output:
        "results/embedded/{experiment}.npz",
    log:
        "results/logs/named_features/{experiment}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    shell:
        "cp {input.features} {output} 2> {log}"


# --dag leaves a wildcard off a job's label if one of its inputs' jobs has it too. So these two rules
# name theirs otherwise than `train` does.
rule supersamples:
    """Draw n pairs of examples for each supersample of a block."""
    input:
        pool=lambda w: get_variant(w).pool_files(),
        features=lambda w: get_variant(w).features_files(),
        damage=lambda w: FCMI.if_damaged(w.key),
    output:
        "results/supersamples/{key}/n{pairs}/pairs_s{draws}.npz",
    log:
        "results/logs/supersamples/{key}/n{pairs}/s{draws}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=10, mem_mb=1000, per_input_mb=3),
    params:
        job=job_settings(draw=lambda w: get_variant(w).draw),
    shell:
        "{params.job.command:q} jobs/supersamples.py --pool {input.pool}"
        " --features {input.features} --n {wildcards.pairs} --numbers {wildcards.draws}"
        " --output {output} 2> {log}"


rule masks:
    """Toss the coins that choose each run's side of each pair. They never depend on the data."""
    input:
        damage=lambda w: FCMI.if_damaged(w.key),
    output:
        "results/masks/{key}/n{pairs}/s{draws}_r{masks}.npz",
    log:
        "results/logs/masks/{key}/n{pairs}/s{draws}_r{masks}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=job_settings(seed=lambda w: get_variant(w).settings.seed),
    shell:
        "{params.job.command:q} jobs/masks.py --n {wildcards.pairs}"
        " --supersamples {wildcards.draws} --runs {wildcards.masks} --output {output} 2> {log}"
