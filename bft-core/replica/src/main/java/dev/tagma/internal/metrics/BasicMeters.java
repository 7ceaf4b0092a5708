package dev.tagma.internal.metrics;

import dev.tagma.Bytes;
import java.util.List;
import java.util.Optional;

/** What a replica records even when it serves no metrics: its alarm. */
public class BasicMeters implements Meters {
  private final AlarmFile alarms;

  public BasicMeters(AlarmFile alarms) {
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
