package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.ConfigException;
import java.nio.file.Path;
import java.util.List;

/** Counters that were made on their own hosts, one for each replica in turn. */
public record EnrolledCounters(List<UsigPin> pins) implements CounterSource {
  /** Reads and checks the enrolments of so many replicas. */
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
  public UsigPin make(ReplicaId replica, KeyFolder keys, Path folder) {
    return pins.get(replica.index());
  }
}
