package dev.tagma.internal.epoch;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * A mutable builder of the next epoch's configuration, and of the {@link ConfigChange} that leads
 * to it.
 */
public final class ConfigBuilder {
  private final ClusterConfig old;
  private final Map<ReplicaId, Address> addresses = new HashMap<>();
  private final Map<ReplicaId, PublicKeys> keys = new HashMap<>();
  private final Map<ReplicaId, UsigPin> pins = new HashMap<>();
  private final Map<ClientId, ClusterConfig.Client> clients;
  private ProtocolKind protocol;
  private int f;
  private int witnesses;
  private ServiceSpec service;
  private UsigForm form;
  private ExecutionRules rules;
  private ReplicaId firstPrimary;

  /**
   * Creates a builder that starts with the settings, members and clients of the old configuration.
   */
  public ConfigBuilder(ClusterConfig old) {
    this.old = old;
    protocol = old.protocol();
    f = old.f();
    witnesses = old.witnesses();
    service = old.service();
    form = old.usigForm();
    rules = old.rules();
    firstPrimary = old.firstPrimary();
    clients = new HashMap<>(old.clients());
    for (ClusterConfig.Member member : old.members()) {
      setMember(member.id(), member.address(), member.keys());
      setUsigPin(member.id(), member.usig());
    }
  }

  public ClusterConfig old() {
    return old;
  }

  public ProtocolKind protocol() {
    return protocol;
  }

  /** Returns the replica ids of the next epoch. */
  public List<ReplicaId> replicas() {
    return IntStream.range(0, protocol.replicas(f)).mapToObj(ReplicaId::new).toList();
  }

  /**
   * Returns whether the next epoch's protocol has streams and the old epoch's protocol has none.
   */
  public boolean beginsStreams() {
    return protocol.needsUsig() && !old.protocol().needsUsig();
  }

  /**
   * Sets the protocol, f and the number of witnesses. The protocol and f determine the number of
   * replicas, so the replicas with the highest ids may be added or dropped.
   */
  public void setProtocol(ProtocolKind newProtocol, int newF, int newWitnesses) {
    witnesses = newProtocol.checkWitnesses(newF, newWitnesses);
    protocol = newProtocol;
    f = newF;
  }

  public void setService(ServiceSpec newService) {
    service = newService;
  }

  /** Raises the execution version to the latest that this release has, if it is lower. */
  public void upgrade() {
    rules = rules.isUpgradeDue() ? ExecutionRules.LATEST : rules;
  }

  public void setBudget(CallBudget budget) {
    rules.requireVersion2("budgets");
    rules = rules.withBudget(budget);
  }

  public ExecutionRules rules() {
    return rules;
  }

  public void setRules(ExecutionRules newRules) {
    rules = newRules;
  }

  /**
   * Sets the primary of view 0. Replica 0 is used instead if the next epoch has no such replica, or
   * has execution version 1.
   */
  public void setFirstPrimary(ReplicaId replica) {
    firstPrimary = replica;
  }

  /**
   * Sets the primary of view 0 to the first executor of the next epoch that {@code eligible}
   * accepts, trying the old epoch's primaries of {@code oldView}, {@code oldView + 1} and so on.
   * The purpose is to begin the epoch under a replica that is likely to be up, and so without a
   * view change. If none is accepted, the first primary is unchanged.
   */
  public void setFirstPrimary(long oldView, Predicate<ReplicaId> eligible) {
    chooseFirstPrimary(old, oldView, replicas().size() - witnesses, eligible)
        .ifPresent(this::setFirstPrimary);
  }

  /**
   * Returns the choice of {@link #setFirstPrimary(long, Predicate)} for a next epoch that has so
   * many executors.
   */
  public static Optional<ReplicaId> chooseFirstPrimary(
      ClusterConfig old, long oldView, int executors, Predicate<ReplicaId> eligible) {
    return LongStream.range(0, old.size())
        .mapToObj(step -> old.primary(oldView + step))
        .filter(eligible.and(replica -> replica.index() < executors))
        .findFirst();
  }

  public Optional<Address> address(ReplicaId replica) {
    return Optional.ofNullable(addresses.get(replica));
  }

  public void setMember(ReplicaId replica, Address address, PublicKeys newKeys) {
    addresses.put(replica, address);
    keys.put(replica, newKeys);
  }

  public void setUsigPin(ReplicaId replica, UsigPin usig) {
    pins.put(replica, usig);
  }

  /** Adds a client, or replaces the keys and the role of an existing client. */
  public void putClient(ClusterConfig.Client client) {
    clients.put(client.id(), client);
  }

  public void removeClient(ClientId client) {
    clients.remove(client);
  }

  /**
   * Sets the counters' form, and returns the replicas that need new counters: those in
   * {@code wanted}, and those that are being added. All replicas need new counters in three cases.
   *
   * <ul>
   *   <li>The next protocol has streams and the old one has none. Key renewals may have advanced
   *       the old counters, and no log holds those values, so no stream can begin on them.
   *   <li>The form changes.
   *   <li>The form is HMAC and any replica needs a new counter. The existing shared key cannot be
   *       given to another counter.
   * </ul>
   */
  public List<ReplicaId> planNewCounters(Collection<ReplicaId> wanted, UsigForm newForm) {
    List<ReplicaId> requested = replicas().stream()
        .filter(replica -> wanted.contains(replica) || replica.index() >= old.size())
        .toList();
    form = newForm;
    boolean all = beginsStreams()
        || form != old.usigForm()
        || (form == UsigForm.HMAC && !requested.isEmpty());
    return all ? replicas() : requested;
  }

  /**
   * Returns the next configuration. Every added replica must first have been given its address and
   * keys, and its counter's pin.
   */
  public ClusterConfig build() {
    List<ClusterConfig.Member> members = replicas().stream()
        .map(id -> new ClusterConfig.Member(
            id,
            requireNonNull(addresses.get(id)),
            requireNonNull(keys.get(id)),
            requireNonNull(pins.get(id))))
        .toList();
    return new ClusterConfig(
        old.id(),
        old.epoch() + 1,
        protocol,
        f,
        witnesses,
        service,
        form,
        old.checkpointInterval(),
        members,
        clients,
        rules,
        rules.namesFirstPrimary() && firstPrimary.index() < members.size()
            ? firstPrimary
            : new ReplicaId(0),
        Optional.empty());
  }

  /**
   * Returns the change from the old configuration to the next, with every start value 0.
   * {@link CounterStartValues} fills in the real values.
   *
   * @throws dev.tagma.internal.error.ConfigException if the replicas would refuse the change
   */
  public ConfigChange buildChange() {
    ConfigChange.checkDistinct(build());
    ConfigChange change = ConfigChange.between(old, build());
    change.applyTo(old);
    return change;
  }
}
