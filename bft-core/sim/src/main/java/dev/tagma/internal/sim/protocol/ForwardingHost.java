package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.Host;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * A host that delegates every call to another host. Byzantine replicas and tests override the calls
 * that they want to change or observe.
 */
public class ForwardingHost implements Host {
  private final Host host;

  protected ForwardingHost(Host host) {
    this.host = host;
  }

  @Override
  public ReplicaId self() {
    return host.self();
  }

  @Override
  public Keyring keyring() {
    return host.keyring();
  }

  @Override
  public long maxBatchTime() {
    return host.maxBatchTime();
  }

  @Override
  public History history() {
    return host.history();
  }

  @Override
  public long executed() {
    return host.executed();
  }

  @Override
  public void log(Encodable record) {
    host.log(record);
  }

  @Override
  public void logLazily(Encodable record) {
    host.logLazily(record);
  }

  @Override
  public void send(ReplicaId to, Encodable message) {
    host.send(to, message);
  }

  @Override
  public void broadcast(Encodable message) {
    host.broadcast(message);
  }

  @Override
  public UiVerifier openUsig(long certified, long requested) {
    return host.openUsig(certified, requested);
  }

  @Override
  public void certify(long counter, Digest message) {
    host.certify(counter, message);
  }

  @Override
  public boolean isUsigReady() {
    return host.isUsigReady();
  }

  @Override
  public boolean propose() {
    return host.propose();
  }

  @Override
  public @Nullable Batch receivedBatch(Digest digest) {
    return host.receivedBatch(digest);
  }

  @Override
  public void fetchBatches(List<Digest> digests) {
    host.fetchBatches(digests);
  }

  @Override
  public boolean append(Batch batch) {
    return host.append(batch);
  }

  @Override
  public OptionalLong logBatches(HistorySegment trail) {
    return host.logBatches(trail);
  }

  @Override
  public boolean installBase(HistorySegment base, Encodable record) {
    return host.installBase(base, record);
  }

  @Override
  public boolean isHistoryDurable() {
    return host.isHistoryDurable();
  }

  @Override
  public void speculate(long certified) {
    host.speculate(certified);
  }

  @Override
  public void executeTentatively(long prepared, long committed) {
    host.executeTentatively(prepared, committed);
  }

  @Override
  public void commit(long slot) {
    host.commit(slot);
  }

  @Override
  public void stabilize(CheckpointId checkpoint) {
    host.stabilize(checkpoint);
  }

  @Override
  public void stopForIncompleteLog(String evidence) {
    host.stopForIncompleteLog(evidence);
  }

  @Override
  public void raiseAlarm(String alarm, List<Encodable> evidence) {
    host.raiseAlarm(alarm, evidence);
  }

  @Override
  public void reportOtherRoots(long slot, List<ReplicaId> peers) {
    host.reportOtherRoots(slot, peers);
  }

  @Override
  public void reportStreamBytes(int bytes) {
    host.reportStreamBytes(bytes);
  }

  @Override
  public void warn(String warning) {
    host.warn(warning);
  }
}
