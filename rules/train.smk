rule train:
    """Train a block of runs, and store their predictions on the whole supersample."""
    input:
        unpack(KEYED.training_inputs),
    output:
        paths.MARKER,
    log:
        paths.log("train/{key}/n{n}/s{supersamples}_r{runs}"),
    benchmark:
        paths.BENCHMARK
    conda:
        "../envs/training.yaml"
    threads: 1
    resources:
        **CLUSTER.for_either(KEYED.trains_on_gpu, KEYED.training_minutes),
        mem_mb=KEYED.training_memory,
    params:
        job=job(
            "training.train",
            planned=KEYED.planned_training,
            placement=CONFIG.placement,
            may_requeue=CLUSTER.may_requeue,
        ),
    shell:
        RUN_JOB


rule store:
    """Merge all the runs of an experiment at one n into a netCDF store."""
    input:
        lambda wildcards: EXPERIMENT.trained_point(wildcards).division.markers(),
        lambda wildcards: EXPERIMENT.trained_point(wildcards).division.supersample_files(),
    output:
        paths.STORE,
    log:
        paths.log("store/{experiment}/{point}"),
    wildcard_constraints:
        experiment=one_of(PLAN.trained_experiments),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=15),
        mem_mb=memory(2000, per_input_mb=20),
    params:
        job=job(
            "store.merge",
            division=lambda wildcards: EXPERIMENT.trained_point(wildcards).division,
            description=lambda wildcards: EXPERIMENT.trained_point(wildcards).description,
            loss_code=lambda wildcards: (
                EXPERIMENT.trained_point(wildcards).variant.loss_code.fingerprint
            ),
        ),
    shell:
        RUN_JOB
