package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import java.nio.file.Path;
import java.util.List;

/**
 * Trusted counters that were already enrolled on their own hosts. Replica i gets the counter at
 * index i of {@code pins}.
 */
public record EnrolledCounters(List<UsigPin> pins) implements CounterSource {
  /**
   * Reads and checks enrolment files. There must be one file for each replica, and no two files may
   * describe the same counter.
   */
  public static EnrolledCounters read(List<Path> files, int replicas) {
    ConfigException.require(
        files.size() == replicas,
        replicas + " replicas need as many enrolments, but " + files.size() + " are given");
    List<UsigPin> pins = files.stream().map(file -> Enrolment.read(file).pin()).toList();
    ConfigException.require(
        pins.stream().map(UsigPin::key).distinct().count() == replicas,
        "two enrolments are of the same counter; each replica needs its own");
    return new EnrolledCounters(pins);
  }

  @Override
  public UsigForm form() {
    return UsigForm.SIGNATURE;
  }

  @Override
  public UsigPin provideCounter(ReplicaId replica, KeyFolder keys, Path folder) {
    return pins.get(replica.index());
  }
}
