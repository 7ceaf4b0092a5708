package dev.tagma.internal.replica.vouch;

import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.ToReplica;

/** An envelope with MACs that has come from its client, and whose signature is unchecked. */
record UncheckedEnvelope(
    Link client, ToReplica.Submit submit, MemoryPermit permit, ArrivalOrder.Place place) {
  Envelope envelope() {
    return submit.envelope();
  }
}
