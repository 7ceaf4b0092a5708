package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.state.StoredState;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * What a replica finds on its disk when it starts.
 *
 * @param hasState whether the log goes on from the stored state. If not, the state was lost or half
 *     fetched, and is fetched again
 */
record Recovered(
    StoredState state,
    boolean hasState,
    Log log,
    Ledger ledger,
    List<Bytes> protocolRecords,
    List<Complaint> complaints) {
  static Recovered read(Cluster cluster, Environment environment) throws IOException {
    StoredState state = StoredState.open(environment.store(), cluster);
    Snapshot stored = state.snapshot();
    Ledger ledger = new Ledger(stored);
    List<Bytes> records = new ArrayList<>();
    List<Complaint> complaints = new ArrayList<>();
    Log log = Log.open(
        environment.disk(), environment.log(), Records.replayInto(ledger, records, complaints));
    boolean hasState = !state.isPartial() && ledger.passesThrough(stored.slot(), stored.history());
    return new Recovered(state, hasState, log, ledger, records, complaints);
  }
}
