package dev.tagma.internal.metrics;

import dev.tagma.Bytes;
import java.util.List;
import java.util.Optional;

/**
 * The metrics of a replica that has no metrics endpoint. They ignore every event except an alarm
 * about a cloned counter, which is always stored.
 */
public class BasicMetrics implements ReplicaMetrics {
  private final AlarmFile alarms;

  public BasicMetrics(AlarmFile alarms) {
    this.alarms = alarms;
  }

  @Override
  public final void onAlarm(String alarm, List<Bytes> evidence) {
    alarms.add(alarm, evidence);
  }

  @Override
  public final Optional<String> alarm() {
    return alarms.first();
  }
}
