package dev.tagma.internal.architecture;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * The layers of the subsystems that have subpackages. Each list goes from the bottom to the top. A
 * package may use only those in lower layers, so two packages in one layer know nothing of each
 * other.
 */
class LayeringTest {
  private static final String INTERNAL = "dev.tagma.internal.";

  /** Stands for the subsystem's own package, beside its subpackages. */
  private static final String ROOT = ".";

  /** A package with more classes than this probably has more than one subject. */
  private static final long MAX_CLASSES_IN_A_PACKAGE = 22;

  @Test
  void theReplica() {
    checkLayers(
        "replica",
        "peer time pool",
        "env history",
        "feed offline",
        "viewchange reply checkpoint",
        "ordering",
        "reconfig recovery vouch collect",
        ROOT);
  }

  @Test
  void execution() {
    checkLayers("execution", ROOT, "call", "session", "reconfig", "parallel", "machine");
  }

  @Test
  void theServer() {
    checkLayers("server", "folder", "service", "setup " + ROOT);
  }

  @Test
  void theSimulator() {
    checkLayers(
        "sim",
        "engine storage keys",
        "protocol",
        "network",
        "cluster",
        "workload trace",
        "check",
        "byzantine",
        "fault",
        ROOT);
  }

  @Test
  void theCommandLine() {
    checkLayers(
        "cli",
        "output",
        "option",
        "launcher status",
        "admin backup bench cluster gateway host kv sim",
        "archive blocks",
        ROOT);
  }

  @Test
  void noPackageIsLarge() {
    assertThat(ArchitectureTest.TAGMA.stream()
            .filter(type -> type.isTopLevelClass() && !type.getSimpleName().equals("package-info"))
            .collect(Collectors.groupingBy(JavaClass::getPackageName, Collectors.counting())))
        .allSatisfy((name, classes) ->
            assertThat(classes).as(name).isLessThanOrEqualTo(MAX_CLASSES_IN_A_PACKAGE));
  }

  /**
   * Checks a subsystem. Each layer is given as the names of its packages, with spaces between them.
   */
  private static void checkLayers(String subsystem, String... layers) {
    String root = INTERNAL + subsystem;
    List<List<String>> packages = Stream.of(layers)
        .map(layer -> Stream.of(layer.split(" ", -1))
            .map(name -> name.equals(ROOT) ? root : root + "." + name)
            .toList())
        .toList();
    assertThat(ArchitectureTest.TAGMA.stream()
            .map(JavaClass::getPackageName)
            .filter(name -> (name + ".").startsWith(root + "."))
            .distinct())
        .as("the packages of %s, each of which needs a layer", subsystem)
        .containsExactlyInAnyOrderElementsOf(
            packages.stream().flatMap(List::stream).toList());
    for (int layer = 0; layer < packages.size(); layer++) {
      for (String user : packages.get(layer)) {
        String[] forbidden = packages.stream()
            .skip(layer)
            .flatMap(List::stream)
            .filter(other -> !other.equals(user))
            .toArray(String[]::new);
        noClasses()
            .that()
            .resideInAPackage(user)
            .should()
            .dependOnClassesThat()
            .resideInAnyPackage(forbidden)
            .check(ArchitectureTest.TAGMA);
      }
    }
  }
}
