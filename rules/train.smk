# No input of `train` may be ancient(), or Snakemake 9.27 skips all that follows an interrupted job.
rule train:
    """Train the runs that a block lacks. They go to results/runs/, which Snakemake never touches."""
    input:
        supersamples=lambda w: get_trained(w).supersample_file(w.supersamples),
        masks=lambda w: get_trained(w).masks_file(w.supersamples, w.runs),
        weights=lambda w: get_trained(w).variant.weights_files(),
        changed=changes("train"),
    output:
        "results/trained/{experiment}/n{n}/s{supersamples}_r{runs}.done",
    log:
        "results/logs/train/{experiment}/n{n}/s{supersamples}_r{runs}.log",
    benchmark:
        "results/benchmarks/{experiment}/n{n}/s{supersamples}_r{runs}.tsv"
    wildcard_constraints:
        experiment="[^/]+",
    conda:
        "../envs/training.yaml"
    threads: 1
    resources:
        **CLUSTER.for_training(get_trained),
    params:
        data=lambda w: get_trained(w).variant.shown["data"],
        learner=lambda w: get_trained(w).variant.shown["learner"],
        code=lambda w: get_trained(w).variant.shown["code"],
        runs=lambda w: get_trained(w).variant.shown["runs"],
        has_own_loss=lambda w: get_trained(w).variant.run_key not in PLAN.keys_with_built_in_loss,
        run=runner(
            "train",
            is_torch=lambda w: get_trained(w).variant.settings.learner.uses_gpu,
            planned=lambda w: lookups.planned_training(get_trained(w).variant),
            placement=CONFIG.placement,
            may_requeue=CLUSTER.may_requeue,
        ),
    shell:
        "{params.run:q} jobs/training.py:train --supersamples {input.supersamples}"
        " --masks {input.masks} --weights {input.weights} --runs {wildcards.runs}"
        " --output {output} 2> {log}"


# Training jobs wait for this where new runs are to join stored ones. If those are stale, it removes
# their markers; being a checkpoint, it then has Snakemake schedule their jobs too.
checkpoint replay:
    """Train one stored run again, and compare its outputs."""
    input:
        supersamples=lambda w: get_trained(w).supersample_file(w.supersamples),
        weights=lambda w: get_trained(w).variant.weights_files(),
    output:
        ".snakemake/fcmi/reasons/{purpose}_{stamp}/{experiment}/n{n}/s{supersamples}.replayed",
    log:
        "results/logs/replay/{experiment}/n{n}/s{supersamples}_{purpose}_{stamp}.log",
    wildcard_constraints:
        experiment="[^/]+",
        stamp=FCMI.stamp,
    conda:
        "../envs/training.yaml"
    resources:
        **CLUSTER.for_training(get_trained),
    params:
        settle=lambda w: w.purpose == "join",
        run=runner(
            "replay",
            is_torch=lambda w: get_trained(w).variant.settings.learner.uses_gpu,
            planned=lambda w: lookups.planned_training(get_trained(w).variant),
            placement=CONFIG.placement,
            may_requeue=CLUSTER.may_requeue,
        ),
    shell:
        "{params.run:q} jobs/training.py:replay_one --supersamples {input.supersamples}"
        " --numbers {wildcards.supersamples} --weights {input.weights} --output {output} 2> {log}"


rule verify:
    """Replay one run of each set of stored runs. It fails if a learner now gives other outputs."""
    input:
        replays=FCMI.replays_to_verify,
    log:
        "results/logs/verify.log",
    localrule: True
    conda:
        "../envs/training.yaml"
    params:
        run=runner("verify", table="results/verify.csv"),
    shell:
        "{params.run:q} jobs/training.py:verify --replays {input.replays} 2> {log}"


rule store:
    """Merge all the runs of an experiment at one n into a netCDF store."""
    input:
        markers=unless_kept(PLAN.markers),
        supersamples=unless_kept(lambda point: point.supersample_files()),
        changed=changes("store"),
    output:
        "results/stores/{experiment}/{point}.nc",
    log:
        "results/logs/store/{experiment}/{point}.log",
    wildcard_constraints:
        experiment=one_of(PLAN.trained_experiments),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=15, mem_mb=2000, per_input_mb=20),
    params:
        *code("jobs/store.py"),
        settings=lambda w: json.loads(get_point(w).description.settings),
        runs=lambda w: lookups.runs_of_store(get_point(w)),
        code=lambda w: fingerprints(get_point(w).variant.loss_code),
        run=runner(
            "store",
            keep=lambda w: FCMI.is_kept(get_point(w)),
            markers=lambda w: PLAN.markers(get_point(w)),  # Too many for a command line.
            supersamples=lambda w: get_point(w).supersample_files(),
            folder=lambda w: get_point(w).run_folder,
            description=lambda w: get_point(w).description,
            loss_code=lambda w: get_point(w).variant.loss_code.fingerprint,
        ),
    shell:
        "{params.run:q} jobs/store.py:merge --output {output} 2> {log}"
