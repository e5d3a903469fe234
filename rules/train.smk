TRAINING_ENV = "../envs/training_cuda.yaml" if CONFIG.device == "cuda" else "../envs/training.yaml"
TRAINING = {
    "uses_torch": lambda w: get_trained(w).variant.settings.learner.uses_gpu,
    "planned": lambda w: lookups.training(PLAN, get_trained(w), CLUSTER.may_requeue),
}


rule train:
    """Train the runs that a block lacks. They go to results/runs/, which Snakemake never touches."""
    input:
        supersamples=lambda w: get_trained(w).supersample_file(w.supersamples),
        masks=lambda w: get_trained(w).masks_file(w.supersamples, w.runs),
        weights=lambda w: get_trained(w).variant.weights_files(),
        stamps=lambda w: FCMI.before_training(get_trained(w), paths.MARKER.format(**w)),
    output:
        "results/trained/{experiment}/n{n}/s{supersamples}_r{runs}.done",
    log:
        "results/logs/train/{experiment}/n{n}/s{supersamples}_r{runs}.log",
    benchmark:
        "results/benchmarks/{experiment}/n{n}/s{supersamples}_r{runs}.tsv"
    conda:
        TRAINING_ENV
    threads: 1
    resources:
        **CLUSTER.for_training(get_trained),
    params:
        data=lambda w: get_trained(w).variant.shown["data"],
        learner=lambda w: get_trained(w).variant.shown["learner"],
        code=lambda w: get_trained(w).variant.shown["code"],
        runs=lambda w: get_trained(w).variant.shown["runs"],
        job=job_settings(
            has_own_loss=lambda w: get_trained(w).variant.run_key
            not in PLAN.keys_with_built_in_loss,
            private=TRAINING,
        ),
    shell:
        "{params.job.command:q} jobs/train.py --supersamples {input.supersamples}"
        " --masks {input.masks} --weights {input.weights} --runs {wildcards.runs} --output {output}"
        " 2> {log}"


# Training jobs wait for this where new runs are to join stored ones. If those are stale, it sets
# them aside; being a checkpoint, it then has Snakemake look at the stamps and plan anew.
checkpoint replay:
    """Train one stored run again, and compare its outputs."""
    input:
        supersamples=lambda w: get_trained(w).supersample_file(get_trained(w).block_to_replay),
        weights=lambda w: get_trained(w).variant.weights_files(),
        command=FCMI.always,
    output:
        ".snakemake/fcmi/replays/{purpose}/{experiment}/n{n}/replay.json",
    log:
        "results/logs/replay/{experiment}/n{n}/{purpose}.log",
    conda:
        TRAINING_ENV
    resources:
        **CLUSTER.for_training(get_trained),
    params:
        job=job_settings(settle=lambda w: w.purpose == "join", private=TRAINING),
    shell:
        "{params.job.command:q} jobs/replay.py --supersamples {input.supersamples}"
        " --weights {input.weights} --output {output} 2> {log}"


rule check_store:
    """Train one run of a store again, and compare. The store is taken as it is, and never made."""
    input:
        store=lambda w: before_update(get_point(w).store),
        supersamples=lambda w: get_point(w).supersample_files(),
        weights=lambda w: get_point(w).variant.weights_files(),
        command=FCMI.always,
    output:
        ".snakemake/fcmi/checks/{experiment}/{point}.json",
    log:
        "results/logs/check_store/{experiment}/{point}.log",
    conda:
        TRAINING_ENV
    resources:
        **CLUSTER.for_training(get_point),
    params:
        job=job_settings(
            private=dict(
                planned=lambda w: lookups.training(PLAN, get_point(w), CLUSTER.may_requeue),
                description=lambda w: get_point(w).description,
            )
        ),
    shell:
        "{params.job.command:q} jobs/check_store.py --store {input.store}"
        " --supersamples {input.supersamples} --weights {input.weights} --output {output} 2> {log}"


rule verify:
    """Check each store and each provenance file. It fails if one is not what the config gives."""
    input:
        replays=lambda w: lookups.replays_to_verify(PLAN),
    log:
        "results/logs/verify.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=job_settings(notices=PLAN.notices),
    shell:
        "{params.job.command:q} jobs/verify.py --replays {input.replays} 2> {log}"


# A store may be the only record of its runs, so update() has Snakemake leave it for the job.
rule store:
    """Merge all the runs of an experiment at one n into a netCDF store."""
    input:
        markers=lambda w: FCMI.markers(get_point(w)),
        supersamples=lambda w: (
            [] if FCMI.is_kept(get_point(w)) else get_point(w).supersample_files()
        ),
        code=fingerprint("jobs/store.py"),
    output:
        update("results/stores/{experiment}/{point}.nc"),
    log:
        "results/logs/store/{experiment}/{point}.log",
    wildcard_constraints:
        **NAMES | {"experiment": one_of(PLAN.trained_experiments)},
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=15, mem_mb=2000, per_input_mb=20),
    params:
        key=keys_of(get_point),
        experiment=lambda w: json.loads(get_point(w).description.settings),
        supersamples=lambda w: {"supersamples": get_point(w).supersamples},
        loss=lambda w: fingerprints(get_point(w).variant.loss_code),
        job=job_settings(
            private=dict(
                markers=lambda w: FCMI.markers(get_point(w)),  # Too many for a command line.
                supersamples=lambda w: get_point(w).supersample_files(),
                folder=lambda w: get_point(w).run_folder,
                description=lambda w: get_point(w).description,
                loss_code=lambda w: get_point(w).variant.loss_code.fingerprint,
                subject=lambda w: get_point(w).subject_of_loss,
            )
        ),
    shell:
        "{params.job.command:q} jobs/store.py --output {output} 2> {log}"


rule check_gpu:
    """Check a GPU node in a minute, before any training job has to queue for one."""
    input:
        command=FCMI.always,
    output:
        "results/gpu_check.txt",
    log:
        "results/logs/check_gpu.log",
    retries: 0
    conda:
        "../envs/training_cuda.yaml"
    resources:
        **CLUSTER.for_either(lambda w: True, lambda w: 5) | {"mem_mb": 4000},
    params:
        job=job_settings(),
    shell:
        "{params.job.command:q} jobs/check_gpu.py --output {output} 2> {log}"
