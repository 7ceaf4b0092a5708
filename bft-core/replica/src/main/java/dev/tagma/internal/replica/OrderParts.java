package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import java.util.concurrent.Executor;

/** The parts of the ordering stage, wired together. All belong to its one thread. */
final class OrderParts {
  final Peers peers = new Peers();
  final Ledger ledger;
  final Outbox outbox;
  final LogKeeper keeper;
  final BatchExchange batches;
  final Outlines outlines;
  final ExecutionFeed feed;
  final CatchUp catchUp;
  final Bases bases;
  final Complaints complaints;
  final UsigPace usigPace;
  final Leadership leadership;

  OrderParts(
      ReplicaId self,
      Keyring keyring,
      Environment environment,
      Recovered recovered,
      Executor stage,
      Orderer.Downstream downstream) {
    Journal journal = new Journal(recovered.log(), environment.stages().apply("log"));
    ledger = recovered.ledger();
    outbox = new Outbox(
        journal, recovered.log().end(), stage, peers, keyring.cluster().size());
    keeper = new LogKeeper(keyring.cluster(), recovered, outbox, journal);
    batches = new BatchExchange(ledger, outbox, journal, peers);
    outlines = new Outlines(keyring.cluster(), peers, batches::offered);
    feed = new ExecutionFeed(recovered, outbox, journal, downstream);
    catchUp = new CatchUp(keyring.cluster().cadence(), ledger, outbox, peers, batches, feed);
    bases = new Bases(ledger, outbox, batches, feed);
    complaints = new Complaints(self, keyring, outbox, peers, recovered.complaints());
    usigPace = new UsigPace(environment.clock(), keyring.cluster().usigMillis());
    leadership = new Leadership(
        self,
        keyring.cluster(),
        environment.clock(),
        new Patience(environment.timeoutMillis(), usigPace::latencyMillis),
        peers,
        complaints,
        downstream::recall);
  }
}
