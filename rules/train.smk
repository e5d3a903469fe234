# If a command here or in data.smk is reworded, Snakemake starts a job for each finished block.
# Those jobs train nothing, but on a cluster they wait for a GPU.
rule train:
    """Train a block of runs, and store their predictions on the whole supersample."""
    input:
        unpack(KEYED.training_inputs),
    output:
        # update(): a repeated job must find its finished runs, not have them deleted first.
        update(paths.RUNS),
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
        program=program("train_runs.py"),
        placement=unwatched(KEYED.placement),
        experiment=unwatched(KEYED.experiment),
        settings=unwatched(KEYED.training_settings),
    shell:
        "{params.program:q} --experiment {params.experiment:q}"
        " --settings {params.settings:q} --placement {params.placement:q}"
        " --supersamples {input.supersamples:q} --masks {input.masks:q}"
        " --weights {input.weights:q} --output {output:q} 2> {log:q}"


rule store:
    """Merge all the runs of an experiment at one n into a netCDF store."""
    input:
        runs=lambda wildcards: EXPERIMENT.point(wildcards).run_files(),
        supersamples=lambda wildcards: EXPERIMENT.point(wildcards).division.supersample_files(),
        recipe=recipe("store"),
    output:
        paths.STORE,
    log:
        paths.log("store/{experiment}/{point}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=15),
        mem_mb=memory(2000, per_input_mb=20),
    params:
        program=program("merge_runs.py"),
        division=lambda wildcards: EXPERIMENT.point(wildcards).division.to_json(),
        description=lambda wildcards: EXPERIMENT.point(wildcards).description.to_json(),
        code=code("merge_runs.py"),
    shell:
        "{params.program:q} --division {params.division:q}"
        " --description {params.description:q} --output {output:q} 2> {log:q}"
