package dev.tagma.internal.cli.host;

import java.io.IOException;

/**
 * A part of a command that works in one user's folder, and so runs as that user. A step and its
 * result are records that {@link StepCodec} can encode, and their paths are absolute.
 *
 * <p>An intruder with that user can forge the result, so no result may decide which other folder
 * the command works in, beyond the counters of the same replica.
 */
sealed interface Step<R>
    permits ReplicaSteps.Create,
        ReplicaSteps.Inspect,
        ReplicaSteps.Reserve,
        ReplicaSteps.Stage,
        ReplicaSteps.StageJar,
        JoinStep,
        CounterSteps.Enrol,
        CounterSteps.Start,
        CounterSteps.Stop {
  R run() throws IOException, InterruptedException;

  Class<R> resultType();
}
