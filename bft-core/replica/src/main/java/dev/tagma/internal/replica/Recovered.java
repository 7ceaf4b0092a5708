package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.LoggedRecord;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.state.StoredState;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** What a replica finds on its disk when it starts. */
record Recovered(StoredState state, Log log, Ledger ledger, List<LoggedRecord> protocolRecords) {
  static Recovered read(Cluster cluster, Environment environment) throws IOException {
    StoredState state = StoredState.open(environment.store(), cluster);
    Snapshot stored = state.snapshot();
    Ledger ledger = new Ledger(stored);
    List<LoggedRecord> records = new ArrayList<>();
    Log log = Log.open(environment.disk(), environment.log(), Records.replayInto(ledger, records));
    if (!ledger.reaches(stored.slot()) || !ledger.hashAt(stored.slot()).equals(stored.history())) {
      log.close();
      throw new Halt(
          "the log in %s does not continue from the stored state, which is at slot %s. One of the two is missing or was replaced; put it back"
              .formatted(environment.disk(), stored.slot()));
    }
    return new Recovered(state, log, ledger, records);
  }
}
