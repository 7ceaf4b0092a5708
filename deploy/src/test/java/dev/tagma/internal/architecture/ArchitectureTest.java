package dev.tagma.internal.architecture;

import static com.tngtech.archunit.base.DescribedPredicate.not;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.belongToAnyOf;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.codeUnits;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaCodeUnit;
import com.tngtech.archunit.core.domain.JavaMethodCall;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.EpochTrackingTransport;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ProtocolCapabilities;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.StreamRules;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.time.Clock;
import java.security.SecureRandom;
import java.time.Instant;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.NullMarked;
import org.junit.jupiter.api.Test;

/** The rules about what each part of the product may depend on. */
public class ArchitectureTest {
  public static final JavaClasses TAGMA = new ClassFileImporter()
      .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
      .withImportOption(location -> !location.contains("-tests.jar"))
      .importPackages("dev.tagma");

  private static final String[] PROTOCOLS = {
    "..internal.minbft", "..internal.zyzzyva", "..internal.pbft"
  };
  private static final String[] STATE_MACHINES = {
    "..internal.minbft",
    "..internal.zyzzyva",
    "..internal.pbft",
    "..internal.protocol",
    "..internal.abort",
    "..internal.lifecycle",
    "..internal.execution..",
    "..internal.replica.."
  };

  @Test
  void noPackagesFormACycle() {
    slices().matching("dev.(**)").should().beFreeOfCycles().check(TAGMA);
  }

  @Test
  void everyPackageIsNullMarked() {
    assertThat(TAGMA.stream().map(JavaClass::getPackage).distinct())
        .isNotEmpty()
        .allMatch(each -> each.isAnnotatedWith(NullMarked.class));
  }

  @Test
  void theApiDependsOnNothing() {
    classes()
        .that()
        .resideInAPackage("dev.tagma")
        .should()
        .onlyDependOnClassesThat()
        .resideInAnyPackage("dev.tagma", "java..", "org.jspecify..")
        .check(TAGMA);
  }

  @Test
  void theFileSystemNeedsOnlyThePublicApi() {
    classes()
        .that()
        .resideInAnyPackage("..internal.fs..", "..internal.xdr", "..internal.files")
        .should()
        .onlyDependOnClassesThat()
        .resideInAnyPackage(
            "..internal.fs..",
            "..internal.xdr",
            "..internal.files",
            "dev.tagma",
            "java..",
            "org.jspecify..")
        .check(TAGMA);
  }

  @Test
  void theDaemonNeedsOnlyTheJdk() {
    classes()
        .that()
        .resideInAPackage("..usig.daemon")
        .should()
        .onlyDependOnClassesThat()
        .resideInAnyPackage("..usig.daemon", "java..", "javax.crypto..", "org.jspecify..")
        .check(TAGMA);
  }

  @Test
  void aClientNeedsNoReplicaCode() {
    noClasses()
        .that()
        .resideInAnyPackage(
            "..tagma.client",
            "..internal.client",
            "..tagma.kv",
            "..internal.kv..",
            "..internal.redis..",
            "..internal.nfs",
            "..internal.gateway..",
            "..tagma.blocks",
            "..internal.nbd",
            "..internal.blocks",
            "..blocks.coding",
            "..blocks.client",
            "..blocks.config",
            "..blocks.session")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "org.rocksdb..",
            "..replica..",
            "..usig..",
            "..protocol",
            "..minbft",
            "..zyzzyva",
            "..pbft",
            "..state",
            "..internal.store..",
            "..internal.disk",
            "..log",
            "..server..")
        .check(TAGMA);
  }

  @Test
  void theBlockServerNeedsNoReplicaCode() {
    noClasses()
        .that()
        .resideInAnyPackage("..blocks.server", "..blocks.host")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "..internal.replica..",
            "..internal.server..",
            "..internal.state",
            "..internal.log",
            "..usig..")
        .check(TAGMA);
  }

  @Test
  void aClientLibraryHoldsNoGateway() {
    noClasses()
        .that()
        .resideInAnyPackage(
            "..tagma.client",
            "..internal.client",
            "..tagma.kv",
            "..internal.kv..",
            "..tagma.blocks",
            "..internal.blocks..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("..internal.gateway..", "..internal.nbd", "..internal.redis..")
        .check(TAGMA);
  }

  @Test
  void nothingAsksWhichProtocolItHosts() {
    for (String family : PROTOCOLS) {
      noClasses()
          .that()
          .resideOutsideOfPackage(family + "..")
          .should()
          .dependOnClassesThat()
          .resideInAPackage(family)
          .check(TAGMA);
    }
    noClasses()
        .that()
        .resideInAnyPackage("..internal.replica..", "..internal.execution..")
        .should()
        .dependOnClassesThat()
        .belongToAnyOf(ProtocolKind.class)
        .check(TAGMA);

    List<JavaClass> shared = TAGMA.stream()
        .filter(resideInAnyPackage("..internal.replica..", "..internal.execution.."))
        .toList();
    assertThat(shared.stream()
            .flatMap(type -> type.getCodeUnitAccessesFromSelf().stream())
            .filter(call -> !shared.contains(call.getTargetOwner()))
            .flatMap(call -> call.getTarget().resolveMember().stream())
            .filter(ArchitectureTest::asksAboutTheProtocol)
            .map(method -> method.getOwner().getSimpleName() + "." + method.getName()))
        .as("the methods that ask about the protocol on behalf of the shared code")
        .containsOnly(
            "ProtocolCapabilities.commitsOnDemand",
            "ProtocolCapabilities.needsStartValues",
            "ProtocolCapabilities.logsEveryCounterValue",
            "ClusterConfig.usigMillis",
            "ClusterConfig.verifiesUisInDaemon",
            "ClusterConfig.allowsRekeyConnectionsFrom");
    noClasses()
        .that()
        .resideInAnyPackage("..internal.pbft", "..internal.zyzzyva")
        .and()
        .doNotImplement(Protocol.Factory.class)
        .should()
        .dependOnClassesThat()
        .belongToAnyOf(TrustedCounter.class, StreamRules.class)
        .check(TAGMA);
  }

  /**
   * Returns whether a method names a protocol, or asks a yes-or-no question of a
   * {@link ProtocolKind} or of its capabilities.
   */
  private static boolean asksAboutTheProtocol(JavaCodeUnit method) {
    return method.getFieldAccesses().stream()
            .anyMatch(access -> access.getTargetOwner().isEquivalentTo(ProtocolKind.class))
        || method.getMethodCallsFromSelf().stream()
            .map(JavaMethodCall::getTarget)
            .anyMatch(target -> target.getRawReturnType().isEquivalentTo(boolean.class)
                && belongToAnyOf(ProtocolKind.class, ProtocolCapabilities.class)
                    .test(target.getOwner()));
  }

  @Test
  void whatTheSimulatorRunsHasNoThreadClockFileNetworkOrRandomnessOfItsOwn() {
    noClasses()
        .that(resideInAnyPackage(STATE_MACHINES)
            .or(resideInAnyPackage(
                "..internal.blocks", "..blocks.coding", "..blocks.client", "..blocks.server"))
            .or(resideInAPackage("..internal.client")
                .and(not(belongToAnyOf(
                    ClientFolder.class, ReplicaPoller.class, EpochTrackingTransport.class)))))
        .should()
        .dependOnClassesThat(resideInAnyPackage(
                "io.netty..",
                "org.rocksdb..",
                "java.nio.file..",
                "java.nio.channels..",
                "java.net..",
                "java.util.concurrent.locks..",
                "..internal.net..")
            .or(belongToAnyOf(
                System.class,
                SecureRandom.class,
                ThreadLocalRandom.class,
                Executors.class,
                java.time.Clock.class,
                KeyFolder.class)))
        .orShould()
        .accessField(Clock.class, "SYSTEM")
        .orShould()
        .callMethod(Instant.class, "now")
        .orShould()
        .callMethod(Math.class, "random")
        .check(TAGMA);
  }

  @Test
  void aProtocolIsSingleThreaded() {
    noClasses()
        .that()
        .resideInAnyPackage(PROTOCOLS)
        .should()
        .dependOnClassesThat(resideInAnyPackage(
                "java.util.concurrent..",
                "java.io..",
                "org.slf4j..",
                "..internal.stage",
                "..internal.disk",
                "..internal.log")
            .or(belongToAnyOf(Thread.class, Random.class, Clock.class)))
        .check(TAGMA);
    codeUnits()
        .that()
        .areDeclaredInClassesThat()
        .resideInAnyPackage(PROTOCOLS)
        .should()
        .notHaveModifier(JavaModifier.SYNCHRONIZED)
        .check(TAGMA);
  }

  @Test
  void noReplicaOrClientRunsTheSimulatorsCode() {
    noClasses()
        .that()
        .resideOutsideOfPackages("..sim..", "..internal.cli")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("..sim..")
        .check(TAGMA);
  }

  @Test
  void nothingUsesJavaSerialisation() {
    noClasses()
        .should()
        .dependOnClassesThat()
        .haveNameMatching("java\\.io\\.Object(In|Out)putStream")
        .check(TAGMA);
  }

  @Test
  void thePublicSurfaceIsThisAndShowsNoInternalType() {
    List<JavaClass> surface = TAGMA.stream()
        .filter(type -> !type.getPackageName().contains(".internal")
            && type.getModifiers().contains(JavaModifier.PUBLIC))
        .toList();

    assertThat(surface)
        .extracting(JavaClass::getSimpleName)
        .containsExactlyInAnyOrder(
            "Bytes",
            "Caller",
            "Footprint",
            "Part",
            "Role",
            "Service",
            "State",
            "Transaction",
            "TagmaClient",
            "TagmaException",
            "NotExecutedException",
            "OutcomeUnknownException",
            "ServiceException",
            "TagmaReplica",
            "LocalCluster",
            "KvClient",
            "KvBatch",
            "KvPage",
            "KvService",
            "BlockClient",
            "BlockException",
            "Volume",
            "Simulator");
    assertThat(surface.stream()
            .flatMap(type -> type.getMembers().stream())
            .filter(member -> member.getModifiers().contains(JavaModifier.PUBLIC)))
        .flatExtracting(member -> member.getAllInvolvedRawTypes())
        .noneMatch(type -> type.getPackageName().contains(".internal"));
  }
}
