rule train:
    """Train a block of runs, and store their predictions on the whole supersample."""
    input:
        unpack(training_inputs),
    output:
        # update(): Snakemake must never delete finished runs. A repeated job finds them and ends.
        update("results/runs/{key}/n{n}/s{supersamples}_r{runs}.npz"),
    log:
        "results/logs/train/{key}/n{n}/s{supersamples}_r{runs}.log",
    benchmark:
        "results/benchmarks/{key}/n{n}/s{supersamples}_r{runs}.tsv"
    conda:
        "../envs/training.yaml"
    threads: 1
    resources:
        gpu=training_gpus,
        mem_mb=training_memory,
        runtime=training_minutes,
    params:
        program=program("train_runs.py"),
        placement=unwatched("device", "jobs_per_gpu", "cuda_graphs"),
        experiment=experiment_name,
        settings=training_settings,
    shell:
        "{params.program:q} --experiment {params.experiment:q}"
        " --settings {params.settings:q} --placement {params.placement:q}"
        " --supersamples {input.supersamples:q} --masks {input.masks:q}"
        " --weights {input.weights:q} --output {output:q} 2> {log:q}"


rule store:
    """Merge all the runs of an experiment at one n into a netCDF store."""
    input:
        runs=lambda wildcards: point(wildcards).run_files(),
        supersamples=lambda wildcards: point(wildcards).supersample_files(),
    output:
        "results/stores/{experiment}/{point}.nc",
    log:
        "results/logs/store/{experiment}/{point}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        mem_mb=memory(2000, per_input_mb=20),
        runtime=minutes(15),
    params:
        program=program("merge_runs.py"),
        settings=lambda wildcards: json.dumps(point(wildcards).variant.recorded),
        code=code("merge_runs.py"),
    shell:
        "{params.program:q} --runs {input.runs:q}"
        " --supersamples {input.supersamples:q} --settings {params.settings:q}"
        " --output {output:q} 2> {log:q}"
