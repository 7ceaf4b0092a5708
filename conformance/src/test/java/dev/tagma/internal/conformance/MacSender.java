package dev.tagma.internal.conformance;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** A scripted client that has the replicas' MAC keys, and makes its MACs as a test tells it to. */
final class MacSender {
  private final ScriptedCluster script;
  private final ClientId id;
  private final ScriptedSender sender;
  private final Map<Integer, MacKey> keys = new HashMap<>();
  private final SessionId session;
  private long next;

  /** Connects, and gets the keys of the replicas that are up. It clears the recorded messages. */
  MacSender(ScriptedCluster script, ClientId id) {
    this.script = script;
    this.id = id;
    session = new SessionId(1, script.sim.scheduler().random().nextLong());
    script.sim.scheduler().runFor(200);
    sender = script.newSender(id);
    for (int index : script.allBut()) {
      if (script.sim.replica(index).isUp()) {
        script.network.clearRecorded();
        sender.sendBytes(new ToReplica.Attach(session, false).encode(), index);
        script.sim.scheduler().runFor(5);
        keys.put(
            index,
            new MacKey(script.network.last(index + ">c", ToClient.Key.class).secret()));
      }
    }
  }

  /** Returns the session's next envelope, with a new command of the given size. */
  Envelope signed(int bytes) {
    return envelope(script.oracle.issue(null, false, bytes), id);
  }

  /** Returns the session's next envelope, signed with another client's key. */
  Envelope badlySigned() {
    return envelope(script.oracle.issue(null, false, 0), SimKeys.READER);
  }

  Bytes mac(int replica, Envelope envelope) {
    return requireNonNull(keys.get(replica)).mac(MacKey.Purpose.ENVELOPE, envelope.digest());
  }

  /** Sends an envelope to replica 0, with MACs that are good for the given replicas only. */
  void submit(Envelope envelope, int... goodFor) {
    byte[] macs = new byte[script.cluster().size() * MacKey.MAC_BYTES];
    IntStream.of(goodFor)
        .forEach(index -> mac(index, envelope).copyTo(macs, index * MacKey.MAC_BYTES));
    send(new ToReplica.Submit(false, envelope, Bytes.of(macs)), 0);
  }

  void send(ToReplica message, int... replicas) {
    sender.sendBytes(message.encode(), replicas);
  }

  private Envelope envelope(Operation operation, ClientId signer) {
    Envelope.Header header = new Envelope.Header(id, session, next, next++);
    return Envelope.sign(header, List.of(operation), script.sim.keyring(signer));
  }
}
