package dev.tagma.internal.loader;

import dev.tagma.Bytes;
import dev.tagma.Service;
import java.lang.reflect.Constructor;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.Charset;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldNode;
import org.slf4j.LoggerFactory;

/**
 * A factory of metered copies of services that tests have created. It makes a copy by loading the
 * service's classes a second time, with instrumentation. The copy shares no fields with the
 * original, so a service is copied only if it has no field through which a test could configure or
 * observe it.
 */
public final class MeteredCopies {
  /** The internal names of the classes whose instances count as constants in a final field. */
  private static final Set<String> IMMUTABLE = Stream.of(
          String.class,
          Bytes.class,
          BigInteger.class,
          BigDecimal.class,
          Duration.class,
          Instant.class,
          Charset.class,
          Pattern.class)
      .map(Type::getInternalName)
      .collect(Collectors.toSet());

  /**
   * The class loader for the copies of each service class, or empty if that class cannot be copied.
   * It is cached because a simulation creates thousands of instances.
   */
  private static final ClassValue<Optional<ServiceClassLoader>> LOADERS = new ClassValue<>() {
    @Override
    protected Optional<ServiceClassLoader> computeValue(Class<?> type) {
      ResourceFinder classPath = ResourceFinder.of(type.getClassLoader());
      Optional<String> reasonNotToCopy = reasonNotToCopy(type, classPath);
      reasonNotToCopy.ifPresent(reason -> LoggerFactory.getLogger(MeteredCopies.class)
          .info("{} runs unmetered in this test, because {}", type.getName(), reason));
      return reasonNotToCopy.isPresent()
          ? Optional.empty()
          : Optional.of(new ServiceClassLoader(classPath, type.getName()));
    }
  };

  private MeteredCopies() {}

  /**
   * Returns a metered copy of a service, or the service itself if a copy might behave differently.
   */
  public static Service of(Service service) {
    return LOADERS
        .get(service.getClass())
        .map(loader ->
            loader.runAsContextLoader(() -> create(loader, service.getClass().getName())))
        .orElse(service);
  }

  private static Service create(ServiceClassLoader loader, String name) {
    try {
      Constructor<? extends Service> constructor =
          loader.loadClass(name).asSubclass(Service.class).getDeclaredConstructor();
      constructor.setAccessible(true);
      return new IsolatedService(loader, constructor.newInstance());
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("cannot make a metered copy of " + name, e);
    }
  }

  /**
   * Returns why a copy of a service class might behave differently from the original, or nothing if
   * it is safe to copy.
   */
  private static Optional<String> reasonNotToCopy(Class<?> type, ResourceFinder classPath) {
    if (classPath.locate(type.getName()).isEmpty()) {
      return Optional.of("it has no class file");
    }
    if (Stream.of(type.getDeclaredConstructors()).anyMatch(each -> each.getParameterCount() > 0)) {
      return Optional.of("its constructor takes arguments");
    }
    // Classes in folders belong to the project under test, and so count as the application's. Its
    // libraries are in jars.
    Collection<ClassNode> classes = new ReachableClasses(
            classPath,
            type.getName(),
            name -> ReachableClasses.isInApplication(type.getName(), name)
                || classPath
                    .locate(name)
                    .filter(url -> url.getProtocol().equals("file"))
                    .isPresent())
        .applicationClasses();
    Set<String> enums = classes.stream()
        .filter(each -> (each.access & Opcodes.ACC_ENUM) != 0)
        .map(each -> each.name)
        .collect(Collectors.toSet());
    Set<String> hierarchy = Stream.<Class<?>>iterate(
            type, each -> each != Object.class, Class::getSuperclass)
        .map(Type::getInternalName)
        .collect(Collectors.toSet());
    for (ClassNode owner : classes) {
      boolean outlivesCalls = hierarchy.contains(owner.name) || enums.contains(owner.name);
      for (FieldNode field : owner.fields) {
        if ((outlivesCalls || (field.access & Opcodes.ACC_STATIC) != 0)
            && !isConstant(field, enums)) {
          return Optional.of("a copy would not share the field " + ReachableClasses.nameOf(owner)
              + "." + field.name);
        }
      }
    }
    return Optional.empty();
  }

  /**
   * Returns whether a field is final and of an immutable type. A static field that the compiler
   * generated, such as the table of a switch, counts as a constant too.
   */
  private static boolean isConstant(FieldNode field, Set<String> enums) {
    Type type = Type.getType(field.desc);
    boolean isImmutable = type.getSort() < Type.ARRAY
        || IMMUTABLE.contains(type.getInternalName())
        || enums.contains(type.getInternalName());
    int generated = Opcodes.ACC_STATIC | Opcodes.ACC_SYNTHETIC;
    return (field.access & generated) == generated
        || ((field.access & Opcodes.ACC_FINAL) != 0 && isImmutable);
  }
}
