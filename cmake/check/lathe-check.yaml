# A clang-tidy 22 check for plain C++ that a kernel's branch or loop runs once, while it is traced:
#   clang-tidy --experimental-custom-checks --config-file=lathe-check.yaml app.cpp -- -std=c++20
#
# A query cannot recurse, so `path1` to `path3` each follow one more member, index or pointer to a variable.
Checks: '-*,custom-lathe'
WarningsAsErrors: '*'
HeaderFilterRegex: '.*'
ExcludeHeaderFilterRegex: '/lathe/(dsl|algorithms|runtime)/'
CustomChecks:
  - Name: lathe
    Query: |
      let inLathe hasAncestor(namespaceDecl(hasName("::lathe")))
      let branching functionDecl(hasAnyName("::lathe::if_", "::lathe::while_", "else_", "else_if_",
          "case_", "default_"), inLathe)
      let rangeLoop cxxForRangeStmt(hasRangeInit(hasType(hasCanonicalType(hasDeclaration(
          cxxRecordDecl(hasName("::lathe::detail::Loop")))))))

      # An expression that names all or part of something that outlives the statement bound as "body".
      let inBody hasAncestor(stmt(equalsBoundNode("body")))
      let outer expr(anyOf(
          cxxThisExpr(),
          declRefExpr(to(varDecl(anyOf(hasStaticStorageDuration(), unless(inBody)),
                                 unless(hasAncestor(lambdaExpr(equalsBoundNode("helper")))))))))
      let accessor cxxMethodDecl(hasAnyName("at", "front", "back", "value", "get", "data", "begin"))
      let accessing hasAnyOverloadedOperatorName("[]", "*", "->")
      let path0 ignoringParenImpCasts(outer)
      let path1 ignoringParenImpCasts(expr(anyOf(path0,
          memberExpr(hasObjectExpression(path0)), arraySubscriptExpr(hasBase(path0)),
          unaryOperator(hasAnyOperatorName("*", "&"), hasUnaryOperand(path0)),
          cxxOperatorCallExpr(accessing, hasArgument(0, path0)), cxxMemberCallExpr(callee(accessor), on(path0)))))
      let alias declRefExpr(to(varDecl(
          hasType(hasCanonicalType(type(anyOf(referenceType(), pointerType())))),
          anyOf(hasInitializer(path1), hasParent(declStmt(hasParent(cxxForRangeStmt(hasRangeInit(path1)))))))))
      let named ignoringParenImpCasts(expr(anyOf(path1, alias)))
      let path2 ignoringParenImpCasts(expr(anyOf(named,
          memberExpr(hasObjectExpression(named)), arraySubscriptExpr(hasBase(named)),
          unaryOperator(hasOperatorName("*"), hasUnaryOperand(named)),
          cxxOperatorCallExpr(accessing, hasArgument(0, named)), cxxMemberCallExpr(callee(accessor), on(named)))))
      let path3 ignoringParenImpCasts(expr(anyOf(path2,
          memberExpr(hasObjectExpression(path2)), arraySubscriptExpr(hasBase(path2)),
          cxxOperatorCallExpr(accessing, hasArgument(0, path2)))))
      # Moving a pointer or a copy that the body has made changes nothing outside it.
      let outside expr(path3, unless(ignoringParenImpCasts(declRefExpr(to(varDecl(
          inBody, hasLocalStorage(), unless(hasType(hasCanonicalType(referenceType())))))))))

      # The types whose assignment traces nothing. A container of Vars is one, unless it is copied to.
      let scalar qualType(hasCanonicalType(type(anyOf(builtinType(), pointerType(), enumType()))))
      let scalars qualType(anyOf(scalar, hasCanonicalType(arrayType(hasElementType(scalar)))))
      let holder cxxRecordDecl(isInStdNamespace(), hasAnyName("vector", "deque", "list", "basic_string", "map",
          "set", "unordered_map", "unordered_set", "unique_ptr", "shared_ptr", "function", "span",
          "reference_wrapper", "basic_string_view", "atomic"))
      let assignsMembers cxxRecordDecl(has(fieldDecl()),
          unless(has(cxxMethodDecl(hasOverloadedOperatorName("="), isUserProvided()))))
      let flatRecord cxxRecordDecl(assignsMembers, unless(has(fieldDecl(unless(hasType(scalars))))))
      let plainRecord cxxRecordDecl(assignsMembers, unless(has(fieldDecl(unless(hasType(scalars)),
          unless(hasType(hasCanonicalType(hasDeclaration(flatRecord))))))))
      let scalarWrapper classTemplateSpecializationDecl(isInStdNamespace(), hasAnyName("optional", "complex"),
          hasTemplateArgument(0, refersToType(scalar)))
      let hostType qualType(anyOf(scalars,
          hasCanonicalType(hasDeclaration(decl(anyOf(holder, plainRecord, scalarWrapper))))))
      let host expr(hasType(hostType), outside)
      let copiesVars callee(cxxMethodDecl(isCopyAssignmentOperator(), ofClass(classTemplateSpecializationDecl(
          hasAnyName("vector", "deque", "list"), hasTemplateArgument(0, refersToType(unless(hostType)))))))

      # The ways to change one.
      let steps hasAnyOperatorName("++", "--")
      let ownMember ignoringParenImpCasts(memberExpr(hasObjectExpression(ignoringParenImpCasts(cxxThisExpr()))))
      let parameter ignoringParenImpCasts(declRefExpr(to(parmVarDecl(equalsBoundNode("parameter")))))
      let changesMember hasBody(hasDescendant(stmt(anyOf(binaryOperator(isAssignmentOperator(), hasLHS(ownMember)),
          unaryOperator(steps, hasUnaryOperand(ownMember))))))
      let changesParameter hasBody(hasDescendant(stmt(anyOf(
          binaryOperator(isAssignmentOperator(), hasLHS(parameter)),
          unaryOperator(steps, hasUnaryOperand(parameter))))))
      let reshapes cxxMethodDecl(hasAnyName("swap", "push_back", "emplace_back", "pop_back", "push_front",
          "emplace_front", "pop_front", "insert", "emplace", "erase", "clear", "resize", "assign", "append", "reset"))
      let change expr(anyOf(
          binaryOperator(isAssignmentOperator(), hasLHS(outside)),
          unaryOperator(steps, hasUnaryOperand(outside)),
          cxxOperatorCallExpr(anyOf(isAssignmentOperator(), steps), hasArgument(0, host), unless(copiesVars)),
          cxxMemberCallExpr(callee(reshapes), on(host)),
          cxxMemberCallExpr(callee(cxxMethodDecl(unless(inLathe), unless(isExpansionInSystemHeader()), changesMember)),
                            on(outside)),
          callExpr(callee(functionDecl(hasAnyName("swap", "::std::exchange"), unless(inLathe))), hasArgument(0, host)),
          callExpr(callee(functionDecl(hasName("swap"), unless(inLathe))), hasArgument(1, host)),
          cxxOperatorCallExpr(hasArgument(0, ignoringImplicit(declRefExpr(to(varDecl(hasName("swap")))))),
                              hasArgument(1, host)),
          callExpr(forEachArgumentWithParam(host, parmVarDecl(hasType(referenceType())).bind("parameter")),
                   callee(functionDecl(changesParameter))))).bind("change")

      # A lambda that is declared elsewhere, and called in the body.
      let helperCall cxxOperatorCallExpr(hasOverloadedOperatorName("()"), hasArgument(0, ignoringImplicit(
          declRefExpr(to(varDecl(hasInitializer(ignoringImplicit(lambdaExpr().bind("helper")))))))),
          callee(functionDecl(hasBody(forEachDescendant(change)))))

      # The code that is traced under a kernel's control flow.
      let found expr(anyOf(change, helperCall))
      let body stmt(stmt().bind("body"), eachOf(found, forEachDescendant(found)))
      let lambda cxxRecordDecl(isLambda(), hasMethod(cxxMethodDecl(hasOverloadedOperatorName("()"), hasBody(body))))
      match callExpr(callee(functionDecl(anyOf(branching, hasName("::lathe::select")))),
          forEachArgumentWithParam(expr(), parmVarDecl(hasType(references(lambda)))))
      match cxxForRangeStmt(rangeLoop, hasBody(body))
      match cxxOperatorCallExpr(hasAnyOverloadedOperatorName("&&", "||"), callee(functionDecl(inLathe)),
          hasArgument(1, body))

      # A return from the body of a branch or loop.
      let returns cxxMethodDecl(hasOverloadedOperatorName("()"), cxxMethodDecl().bind("call"),
          hasBody(forEachDescendant(returnStmt(forCallable(equalsBoundNode("call"))).bind("return"))))
      match callExpr(callee(functionDecl(branching, hasAnyParameter(parmVarDecl(hasName("body"),
          hasType(references(cxxRecordDecl(isLambda(), hasMethod(returns)))))))))

      # A jump whose nearest loop is native.
      let nativeLoop stmt(anyOf(forStmt(), whileStmt(), doStmt(), cxxForRangeStmt(unless(rangeLoop))))
      let anyLoop stmt(anyOf(nativeLoop, rangeLoop, callExpr(callee(functionDecl(hasName("::lathe::while_"))))))
      match callExpr(callee(functionDecl(hasAnyName("::lathe::break_", "::lathe::continue_"))),
          hasAncestor(stmt(anyLoop).bind("loop")),
          hasAncestor(stmt(equalsBoundNode("loop"), nativeLoop))).bind("jump")
    Diagnostic:
      - BindName: change
        Message: >-
          this changes a host variable once, while the kernel is traced, and not each time that the branch or
          loop runs; declare it with Var, or write swap(a, b), without std::, on spans, arrays or Vars
        Level: Warning
      - BindName: return
        Message: a native return leaves only this lambda; write return_(), break_() or continue_()
        Level: Warning
      - BindName: jump
        Message: this acts on the enclosing range or while_, and not on the native loop; make that loop a range
        Level: Warning
