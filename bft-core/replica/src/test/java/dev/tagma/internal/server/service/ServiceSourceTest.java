package dev.tagma.internal.server.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Service;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.loader.TestJar;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.process.FreePorts;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.replica.TagmaReplica;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests which service code a replica runs, before and after the upgrade to execution version 2. */
@Tag("jdk")
class ServiceSourceTest {
  @TempDir
  Path root;

  /** The replica's folder under execution version 1. */
  private ReplicaFolder before;
  /** The replica's folder under the latest execution version. */
  private ReplicaFolder after;

  @Test
  void theJarIsLoadedAnewAndMeteredWhenTheVersionRises() throws IOException {
    pin(jar("return 1;", ""));
    ServiceSource source = ServiceSource.configured();

    assertThat(stepsOf(source.serviceFor(before))).isZero();
    assertThat(source.serviceFor(before)).isSameAs(source.serviceFor(before));
    source.check(before, after.cluster());
    assertThat(stepsOf(source.serviceFor(after))).isPositive();
  }

  @Test
  void aReplicaObjectsToAnUpgradeIfItsJarReliesOnTagmasLibraries() throws IOException {
    pin(jar("return new org.slf4j.helpers.BasicMarkerFactory().getMarker(\"app\").getName();", ""));
    ServiceSource source = ServiceSource.configured();

    assertThat(TestJar.call(source.serviceFor(before), "")).isEqualTo("app");
    source.check(before, before.cluster());
    assertThatThrownBy(() -> source.check(before, after.cluster()))
        .hasMessageContaining("com.acme.App uses org.slf4j.");
  }

  @Test
  void anEmbeddedServiceWithThePinnedCodeIsMeteredLikeItsPeers() throws IOException {
    TestJar jar = jar("return 1;", "final List<String> names = List.of();");
    pin(jar);
    Service embedded = jar.load(ExecutionRules.VERSION_1);
    ServiceSource source = ServiceSource.supplied(embedded);

    assertThat(source.serviceFor(before)).isSameAs(embedded);
    source.check(before, after.cluster());
    assertThat(stepsOf(source.serviceFor(after)))
        .isPositive()
        .isEqualTo(stepsOf(ServiceSource.configured().serviceFor(after)));
  }

  @Test
  void anEmbeddedServiceWithOtherCodeIsRefused() throws IOException {
    pin(jar("return Rate.get();", "static class Rate { static int get() { return 1; } }"));
    Service other = jar(
            "return Rate.get();", "static class Rate { static int get() { return 2; } }")
        .load(ExecutionRules.VERSION_1);

    assertThatThrownBy(() -> ServiceSource.supplied(other).serviceFor(before))
        .hasMessageContaining("com.acme.App$Rate differs");
    assertThatThrownBy(() -> TagmaReplica.start(after.path(), other))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("com.acme.App$Rate differs");
  }

  @Test
  void anEmbeddedServiceOfAnotherClassIsRefused() throws IOException {
    TestJar jar = jar("return 1;", "");
    pin(jar);
    Service wrapper = jar.load();

    assertThatThrownBy(() -> ServiceSource.supplied(wrapper).serviceFor(before))
        .hasMessageContaining("pins com.acme.App");
  }

  @ParameterizedTest
  @ValueSource(strings = {"int limit;", "static int limit;", "public App() {} App(int limit) {}"})
  void aReplicaObjectsToAnUpgradeIfItsEmbeddedServiceIsConfigurable(String members)
      throws IOException {
    TestJar jar = jar("return 1;", members);
    pin(jar);
    Service embedded = jar.load(ExecutionRules.VERSION_1);
    ServiceSource source = ServiceSource.supplied(embedded);

    assertThat(source.serviceFor(before)).isSameAs(embedded);
    assertThatThrownBy(() -> source.check(before, after.cluster()))
        .hasMessageContaining("call TagmaReplica.start(folder)");
  }

  @ParameterizedTest
  @CsvSource(delimiter = '|', textBlock = """
          final List<String> x = new ArrayList<>(); | x.add("given")
          static final Map<String, String> x = new TreeMap<>(); | x.put("a", "given")
          final List<StringBuilder> x = List.of(new StringBuilder()); | x.get(0).append("given")
          final Box x = new Box(new ArrayList<>()); record Box(List<String> in) {} | x.in.add("given")
          final Object x = Holder.X; static class Holder { static final List<String> X = new ArrayList<>(); } | Holder.X.add("given")
          static final Object x = new Object() { public String toString() { return org.lib.Setting.value; } }; | org.lib.Setting.value = "given"
          final String x = new String(); | var field = App.class.getDeclaredField("x"); field.setAccessible(true); field.set(this, "given")
          """)
  void whatTheApplicationHasPutIntoItsServiceIsNeverLostSilently(String members, String setUp)
      throws IOException {
    TestJar jar = new TestJar(root)
        .compile(
            "package org.lib; public class Setting { public static String value; }",
            TestJar.service(
                "try { if (input.size() > 0) { %s; } return x; } catch (Exception e) { throw new Error(e); }"
                    .formatted(setUp),
                members));
    pin(jar);
    Service embedded = jar.load(ExecutionRules.VERSION_1);
    assertThat(TestJar.call(embedded, "set up")).contains("given");
    ServiceSource source = ServiceSource.supplied(embedded);

    assertThat(ServiceFactory.meteredForTest(embedded)).isSameAs(embedded);
    assertThat(source.serviceFor(before)).isSameAs(embedded);
    assertThatThrownBy(() -> source.check(before, after.cluster()))
        .hasMessageContainingAll("the field ", "call TagmaReplica.start(folder)");
    assertThatThrownBy(() -> TagmaReplica.start(after.path(), embedded))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("the field ");
  }

  @Test
  void anEmbeddedServiceWithAnotherVersionOfALibraryIsRefused() throws IOException {
    String service = TestJar.service("return org.lib.Rate.get();", "");
    String library =
        "package org.lib; public class Rate { public static int get() { return %s; } }";
    pin(new TestJar(root).compile(service, library.formatted(1)));
    Service other =
        new TestJar(root).compile(service, library.formatted(2)).load(ExecutionRules.VERSION_1);

    assertThatThrownBy(() -> ServiceSource.supplied(other).serviceFor(after))
        .hasMessageContaining("org.lib.Rate differs");
  }

  @Test
  void withoutAJarOnlyATestsServiceIsMetered() throws IOException {
    create(Optional.empty());
    Service embedded = jar("return 1;", "").load(ExecutionRules.VERSION_1);

    assertThat(ServiceSource.supplied(embedded).serviceFor(after)).isSameAs(embedded);
    assertThat(ServiceSource.underTest(embedded).serviceFor(before)).isSameAs(embedded);
    assertThat(stepsOf(ServiceSource.underTest(embedded).serviceFor(after))).isPositive();
  }

  private TestJar jar(String body, String members) throws IOException {
    return new TestJar(root).compile(TestJar.service(body, members));
  }

  private void pin(TestJar jar) throws IOException {
    create(Optional.of(jar.write()));
  }

  private void create(Optional<Path> jar) throws IOException {
    ProtocolKind protocol = ProtocolKind.MINBFT;
    ClusterConfig cluster = ClusterCreator.create(
        root.resolve("c"),
        new ClusterPlan(
            protocol,
            1,
            0,
            TestJar.SERVICE,
            jar,
            new UsigKeys(UsigBackend.NONSECURE, UsigForm.defaultFor(protocol)),
            Durability.SYNC,
            ClusterPlan.loopback(protocol, 1),
            FreePorts.find(3, 28_000),
            false));
    after = ReplicaFolder.read(ReplicaFolder.in(root.resolve("c"), new ReplicaId(0)));
    ClusterConfig version1 = new ClusterConfig(
        cluster.id(),
        cluster.epoch(),
        protocol,
        cluster.f(),
        cluster.witnesses(),
        cluster.service(),
        cluster.usigForm(),
        cluster.checkpointInterval(),
        cluster.members(),
        cluster.clients(),
        ExecutionRules.VERSION_1,
        cluster.firstPrimary(),
        cluster.initialCheckpoint());
    before = new ReplicaFolder(after.path(), EpochChain.of(version1), after.id(), after.settings());
  }

  /** Returns the steps that metering counts for one call, which is 0 for an unmetered service. */
  private static long stepsOf(Service service) {
    Meter meter = new Meter(CallBudget.DEFAULT);
    meter.run(() -> TestJar.call(service, ""));
    return meter.ownSteps();
  }
}
