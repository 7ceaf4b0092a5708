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
 * Meters a service that a test has made, by loading its classes a second time. The copy has fields
 * of its own, so this is done only for a service that has none through which a test could set it up
 * or watch it.
 */
public final class MeteredCopies {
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

  /** The loader of each class's copy. A simulation makes thousands of instances. */
  private static final ClassValue<Optional<ServiceClassLoader>> LOADERS = new ClassValue<>() {
    @Override
    protected Optional<ServiceClassLoader> computeValue(Class<?> type) {
      Resources classPath = Resources.of(type.getClassLoader());
      Optional<String> obstacle = obstacle(type, classPath);
      obstacle.ifPresent(reason -> LoggerFactory.getLogger(MeteredCopies.class)
          .info("{} runs unmetered in this test, because {}", type.getName(), reason));
      return obstacle.isPresent()
          ? Optional.empty()
          : Optional.of(new ServiceClassLoader(classPath, type.getName()));
    }
  };

  private MeteredCopies() {}

  /** Returns a metered copy of a service, or the service itself if a copy could act otherwise. */
  public static Service of(Service service) {
    return LOADERS
        .get(service.getClass())
        .map(loader -> loader.asContext(() -> create(loader, service.getClass().getName())))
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

  private static Optional<String> obstacle(Class<?> type, Resources classPath) {
    if (classPath.locate(type.getName()).isEmpty()) {
      return Optional.of("it has no class file");
    }
    if (Stream.of(type.getDeclaredConstructors()).anyMatch(each -> each.getParameterCount() > 0)) {
      return Optional.of("its constructor takes arguments");
    }
    // The project under test is in folders, and its libraries are in jars.
    Collection<ClassNode> classes = new ReachableClasses(
            classPath,
            type.getName(),
            name -> ReachableClasses.isBeside(type.getName(), name)
                || classPath
                    .locate(name)
                    .filter(url -> url.getProtocol().equals("file"))
                    .isPresent())
        .ofApplication();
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

  /** The compiler's own static fields, such as the table of a switch, count as constants too. */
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
