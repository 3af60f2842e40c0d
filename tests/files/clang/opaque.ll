; ModuleID = 'kernels.cu'
source_filename = "kernels.cu"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

%struct.Line = type { double, i32 }

@_ZZ9transposeE4tile = internal unnamed_addr addrspace(3) global [8 x [9 x float]] undef, align 4
@held = external dso_local local_unnamed_addr addrspace(3) global [0 x i32], align 4

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @wave(i32 noundef %0, ptr nocapture noundef readonly byval(%struct.Line) align 8 %1, ptr nocapture noundef readonly %2, ptr nocapture noundef writeonly %3) local_unnamed_addr #0 {
  %5 = tail call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %6 = tail call range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %7 = mul nuw nsw i32 %5, %6
  %8 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %9 = add nuw nsw i32 %7, %8
  %10 = icmp slt i32 %9, %0
  br i1 %10, label %11, label %23

11:                                               ; preds = %4
  %12 = load double, ptr %1, align 8, !tbaa !10
  %13 = zext nneg i32 %9 to i64
  %14 = getelementptr inbounds double, ptr %2, i64 %13
  %15 = load double, ptr %14, align 8, !tbaa !16
  %16 = fmul contract double %12, %15
  %17 = tail call contract double @__nv_sin(double noundef %16) #7
  %18 = getelementptr inbounds i8, ptr %1, i64 8
  %19 = load i32, ptr %18, align 8, !tbaa !17
  %20 = sitofp i32 %19 to double
  %21 = fadd contract double %17, %20
  %22 = getelementptr inbounds double, ptr %3, i64 %13
  store double %21, ptr %22, align 8, !tbaa !16
  br label %23

23:                                               ; preds = %4, %11
  ret void
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.ctaid.x() #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.ntid.x() #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.tid.x() #1

; Function Attrs: convergent nounwind
declare dso_local double @__nv_sin(double noundef) local_unnamed_addr #2

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @transpose(i32 noundef %0, i32 noundef %1, ptr nocapture noundef readonly %2, ptr nocapture noundef writeonly %3) local_unnamed_addr #0 {
  %5 = tail call range(i32 0, 65535) i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %6 = tail call range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %7 = mul nuw nsw i32 %5, %6
  %8 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %9 = add nuw nsw i32 %7, %8
  %10 = tail call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %11 = tail call range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %12 = mul nuw nsw i32 %10, %11
  %13 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %14 = add nuw nsw i32 %12, %13
  %15 = icmp slt i32 %9, %0
  %16 = icmp slt i32 %14, %1
  %17 = select i1 %15, i1 %16, i1 false
  br i1 %17, label %18, label %27

18:                                               ; preds = %4
  %19 = zext nneg i32 %8 to i64
  %20 = zext nneg i32 %13 to i64
  %21 = getelementptr inbounds [8 x [9 x float]], ptr addrspacecast (ptr addrspace(3) @_ZZ9transposeE4tile to ptr), i64 0, i64 %19, i64 %20
  %22 = mul nsw i32 %9, %1
  %23 = add nuw nsw i32 %22, %14
  %24 = zext nneg i32 %23 to i64
  %25 = getelementptr inbounds float, ptr %2, i64 %24
  %26 = load float, ptr %25, align 4, !tbaa !18
  store float %26, ptr %21, align 4, !tbaa !18
  br label %27

27:                                               ; preds = %18, %4
  tail call void @llvm.nvvm.barrier0()
  %28 = shl nuw nsw i32 %5, 3
  %29 = add nuw nsw i32 %28, %13
  %30 = shl nsw i32 %10, 3
  %31 = add nuw nsw i32 %30, %8
  %32 = icmp slt i32 %29, %0
  %33 = icmp slt i32 %31, %1
  %34 = select i1 %32, i1 %33, i1 false
  br i1 %34, label %35, label %44

35:                                               ; preds = %27
  %36 = mul nsw i32 %31, %0
  %37 = add nuw nsw i32 %36, %29
  %38 = zext nneg i32 %37 to i64
  %39 = getelementptr inbounds float, ptr %3, i64 %38
  %40 = zext nneg i32 %13 to i64
  %41 = zext nneg i32 %8 to i64
  %42 = getelementptr inbounds [8 x [9 x float]], ptr addrspacecast (ptr addrspace(3) @_ZZ9transposeE4tile to ptr), i64 0, i64 %40, i64 %41
  %43 = load float, ptr %42, align 4, !tbaa !18
  store float %43, ptr %39, align 4, !tbaa !18
  br label %44

44:                                               ; preds = %35, %27
  ret void
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.ctaid.y() #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.ntid.y() #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.tid.y() #1

; Function Attrs: convergent nocallback nounwind
declare void @llvm.nvvm.barrier0() #3

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @softmax(i32 noundef %0, ptr nocapture noundef readonly %1, ptr nocapture noundef %2) local_unnamed_addr #0 {
  %4 = tail call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %5 = mul nsw i32 %4, %0
  %6 = sext i32 %5 to i64
  %7 = getelementptr inbounds float, ptr %1, i64 %6
  %8 = getelementptr inbounds float, ptr %2, i64 %6
  %9 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %10 = icmp slt i32 %9, %0
  br i1 %10, label %23, label %11

11:                                               ; preds = %23, %3
  %12 = phi float [ 0.000000e+00, %3 ], [ %31, %23 ]
  %13 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %12, i32 16, i32 31)
  %14 = fadd contract float %12, %13
  %15 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %14, i32 8, i32 31)
  %16 = fadd contract float %14, %15
  %17 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %16, i32 4, i32 31)
  %18 = fadd contract float %16, %17
  %19 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %18, i32 2, i32 31)
  %20 = fadd contract float %18, %19
  %21 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %20, i32 1, i32 31)
  %22 = fadd contract float %20, %21
  br i1 %10, label %35, label %34

23:                                               ; preds = %3, %23
  %24 = phi i32 [ %32, %23 ], [ %9, %3 ]
  %25 = phi float [ %31, %23 ], [ 0.000000e+00, %3 ]
  %26 = zext nneg i32 %24 to i64
  %27 = getelementptr inbounds float, ptr %7, i64 %26
  %28 = load float, ptr %27, align 4, !tbaa !18
  %29 = tail call contract float @__nv_expf(float noundef %28) #7
  %30 = getelementptr inbounds float, ptr %8, i64 %26
  store float %29, ptr %30, align 4, !tbaa !18
  %31 = fadd contract float %25, %29
  %32 = add nuw nsw i32 %24, 32
  %33 = icmp slt i32 %32, %0
  br i1 %33, label %23, label %11, !llvm.loop !20

34:                                               ; preds = %35, %11
  ret void

35:                                               ; preds = %11, %35
  %36 = phi i32 [ %41, %35 ], [ %9, %11 ]
  %37 = zext nneg i32 %36 to i64
  %38 = getelementptr inbounds float, ptr %8, i64 %37
  %39 = load float, ptr %38, align 4, !tbaa !18
  %40 = fdiv contract float %39, %22
  store float %40, ptr %38, align 4, !tbaa !18
  %41 = add nuw nsw i32 %36, 32
  %42 = icmp slt i32 %41, %0
  br i1 %42, label %35, label %34, !llvm.loop !22
}

; Function Attrs: convergent nounwind
declare dso_local float @__nv_expf(float noundef) local_unnamed_addr #2

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @bitonic(ptr nocapture noundef %0) local_unnamed_addr #0 {
  %2 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %3 = tail call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %4 = tail call range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %5 = mul nuw nsw i32 %3, %4
  %6 = add nuw nsw i32 %5, %2
  %7 = zext nneg i32 %6 to i64
  %8 = getelementptr inbounds i32, ptr %0, i64 %7
  %9 = load i32, ptr %8, align 4, !tbaa !23
  %10 = zext nneg i32 %2 to i64
  %11 = getelementptr inbounds [0 x i32], ptr addrspacecast (ptr addrspace(3) @held to ptr), i64 0, i64 %10
  store i32 %9, ptr %11, align 4, !tbaa !23
  %12 = icmp ult i32 %4, 2
  br i1 %12, label %13, label %15

13:                                               ; preds = %20, %1
  %14 = phi i32 [ %9, %1 ], [ %35, %20 ]
  store i32 %14, ptr %8, align 4, !tbaa !23
  ret void

15:                                               ; preds = %1, %20
  %16 = phi i32 [ %21, %20 ], [ 2, %1 ]
  %17 = lshr exact i32 %16, 1
  %18 = and i32 %16, %2
  %19 = icmp eq i32 %18, 0
  br label %23

20:                                               ; preds = %23
  %21 = shl nsw i32 %16, 1
  %22 = icmp ugt i32 %21, %4
  br i1 %22, label %13, label %15, !llvm.loop !24

23:                                               ; preds = %15, %23
  %24 = phi i32 [ %17, %15 ], [ %36, %23 ]
  tail call void @llvm.nvvm.barrier0()
  %25 = load i32, ptr %11, align 4, !tbaa !23
  %26 = xor i32 %24, %2
  %27 = sext i32 %26 to i64
  %28 = getelementptr inbounds [0 x i32], ptr addrspacecast (ptr addrspace(3) @held to ptr), i64 0, i64 %27
  %29 = load i32, ptr %28, align 4, !tbaa !23
  tail call void @llvm.nvvm.barrier0()
  %30 = and i32 %24, %2
  %31 = icmp slt i32 %25, %29
  %32 = icmp eq i32 %30, 0
  %33 = xor i1 %19, %32
  %34 = xor i1 %33, %31
  %35 = select i1 %34, i32 %25, i32 %29
  store i32 %35, ptr %11, align 4, !tbaa !23
  %36 = sdiv i32 %24, 2
  %37 = add i32 %24, 1
  %38 = icmp ult i32 %37, 3
  br i1 %38, label %20, label %23, !llvm.loop !25
}

; Function Attrs: convergent mustprogress norecurse nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)
define dso_local void @compact(i32 noundef %0, ptr nocapture noundef readonly %1, ptr nocapture noundef writeonly %2, ptr nocapture noundef %3) local_unnamed_addr #4 {
  %5 = tail call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %6 = tail call range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %7 = mul nuw nsw i32 %5, %6
  %8 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %9 = add nuw nsw i32 %7, %8
  %10 = and i32 %8, 31
  %11 = icmp slt i32 %9, %0
  br i1 %11, label %12, label %17

12:                                               ; preds = %4
  %13 = zext nneg i32 %9 to i64
  %14 = getelementptr inbounds i32, ptr %1, i64 %13
  %15 = load i32, ptr %14, align 4, !tbaa !23
  %16 = icmp sgt i32 %15, 0
  br label %17

17:                                               ; preds = %12, %4
  %18 = phi i1 [ false, %4 ], [ %16, %12 ]
  %19 = tail call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %18)
  %20 = icmp eq i32 %10, 0
  br i1 %20, label %21, label %24

21:                                               ; preds = %17
  %22 = tail call range(i32 0, 33) i32 @llvm.ctpop.i32(i32 %19)
  %23 = atomicrmw add ptr %3, i32 %22 seq_cst, align 4
  br label %24

24:                                               ; preds = %21, %17
  %25 = phi i32 [ %23, %21 ], [ 0, %17 ]
  %26 = tail call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %25, i32 0, i32 31)
  br i1 %18, label %27, label %38

27:                                               ; preds = %24
  %28 = zext nneg i32 %9 to i64
  %29 = getelementptr inbounds i32, ptr %1, i64 %28
  %30 = load i32, ptr %29, align 4, !tbaa !23
  %31 = shl nsw i32 -1, %10
  %32 = xor i32 %31, -1
  %33 = and i32 %19, %32
  %34 = tail call range(i32 0, 32) i32 @llvm.ctpop.i32(i32 %33)
  %35 = add nsw i32 %26, %34
  %36 = sext i32 %35 to i64
  %37 = getelementptr inbounds i32, ptr %2, i64 %36
  store i32 %30, ptr %37, align 4, !tbaa !23
  br label %38

38:                                               ; preds = %27, %24
  ret void
}

; Function Attrs: convergent nocallback nounwind memory(inaccessiblemem: readwrite)
declare i32 @llvm.nvvm.vote.ballot.sync(i32, i1) #5

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.ctpop.i32(i32) #1

; Function Attrs: convergent nocallback nounwind memory(inaccessiblemem: readwrite)
declare i32 @llvm.nvvm.shfl.sync.idx.i32(i32, i32, i32, i32) #5

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: readwrite)
define dso_local void @smooth(i32 noundef %0, ptr nocapture noundef readonly %1, ptr nocapture noundef writeonly %2) local_unnamed_addr #6 {
  %4 = tail call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %5 = tail call range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %6 = mul nuw nsw i32 %4, %5
  %7 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %8 = add nuw nsw i32 %6, %7
  %9 = tail call range(i32 0, 65535) i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %10 = tail call range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %11 = mul nuw nsw i32 %9, %10
  %12 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %13 = add nuw nsw i32 %11, %12
  %14 = tail call range(i32 0, 65535) i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %15 = tail call range(i32 1, 65) i32 @llvm.nvvm.read.ptx.sreg.ntid.z()
  %16 = mul nuw nsw i32 %14, %15
  %17 = tail call range(i32 0, 64) i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %18 = add nuw nsw i32 %16, %17
  %19 = icmp slt i32 %8, %0
  %20 = icmp slt i32 %13, %0
  %21 = select i1 %19, i1 %20, i1 false
  %22 = add nsw i32 %0, -2
  %23 = icmp slt i32 %18, %22
  %24 = select i1 %21, i1 %23, i1 false
  br i1 %24, label %25, label %57

25:                                               ; preds = %3
  %26 = mul nsw i32 %18, %0
  %27 = add nuw nsw i32 %26, %13
  %28 = mul nsw i32 %27, %0
  %29 = add nuw nsw i32 %28, %8
  %30 = zext nneg i32 %29 to i64
  %31 = getelementptr inbounds float, ptr %1, i64 %30
  %32 = load float, ptr %31, align 4, !tbaa !18
  %33 = fmul contract float %32, 2.500000e-01
  %34 = fadd contract float %33, 0.000000e+00
  %35 = add nuw nsw i32 %18, 1
  %36 = mul nsw i32 %35, %0
  %37 = add nuw nsw i32 %36, %13
  %38 = mul nsw i32 %37, %0
  %39 = add nuw nsw i32 %38, %8
  %40 = zext nneg i32 %39 to i64
  %41 = getelementptr inbounds float, ptr %1, i64 %40
  %42 = load float, ptr %41, align 4, !tbaa !18
  %43 = fmul contract float %42, 5.000000e-01
  %44 = fadd contract float %34, %43
  %45 = add nuw nsw i32 %18, 2
  %46 = mul nsw i32 %45, %0
  %47 = add nuw nsw i32 %46, %13
  %48 = mul nsw i32 %47, %0
  %49 = add nuw nsw i32 %48, %8
  %50 = zext nneg i32 %49 to i64
  %51 = getelementptr inbounds float, ptr %1, i64 %50
  %52 = load float, ptr %51, align 4, !tbaa !18
  %53 = fmul contract float %52, 2.500000e-01
  %54 = fadd contract float %44, %53
  %55 = zext nneg i32 %29 to i64
  %56 = getelementptr inbounds float, ptr %2, i64 %55
  store float %54, ptr %56, align 4, !tbaa !18
  br label %57

57:                                               ; preds = %3, %25
  ret void
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.ctaid.z() #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.ntid.z() #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.nvvm.read.ptx.sreg.tid.z() #1

; Function Attrs: convergent nocallback nounwind memory(inaccessiblemem: readwrite)
declare float @llvm.nvvm.shfl.sync.bfly.f32(i32, float, i32, i32) #5

attributes #0 = { convergent mustprogress norecurse nounwind "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_75" "target-features"="+ptx64,+ptx85,+sm_75" "uniform-work-group-size"="true" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { convergent nounwind "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_75" "target-features"="+ptx64,+ptx85,+sm_75" }
attributes #3 = { convergent nocallback nounwind }
attributes #4 = { convergent mustprogress norecurse nounwind memory(argmem: readwrite, inaccessiblemem: readwrite) "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_75" "target-features"="+ptx64,+ptx85,+sm_75" "uniform-work-group-size"="true" }
attributes #5 = { convergent nocallback nounwind memory(inaccessiblemem: readwrite) }
attributes #6 = { mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: readwrite) "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_75" "target-features"="+ptx64,+ptx85,+sm_75" "uniform-work-group-size"="true" }
attributes #7 = { convergent nounwind }

!nvvm.annotations = !{!0, !1, !2, !3, !4, !5}
!llvm.module.flags = !{!6, !7, !8}
!llvm.ident = !{!9}

!0 = !{ptr @wave, !"kernel", i32 1}
!1 = !{ptr @transpose, !"kernel", i32 1}
!2 = !{ptr @softmax, !"kernel", i32 1}
!3 = !{ptr @bitonic, !"kernel", i32 1}
!4 = !{ptr @compact, !"kernel", i32 1}
!5 = !{ptr @smooth, !"kernel", i32 1}
!6 = !{i32 1, !"wchar_size", i32 4}
!7 = !{i32 4, !"nvvm-reflect-ftz", i32 0}
!8 = !{i32 7, !"frame-pointer", i32 2}
!9 = !{!"Debian clang version 19.1.7 (3~deb12u1)"}
!10 = !{!11, !12, i64 0}
!11 = !{!"_ZTS4Line", !12, i64 0, !15, i64 8}
!12 = !{!"double", !13, i64 0}
!13 = !{!"omnipotent char", !14, i64 0}
!14 = !{!"Simple C++ TBAA"}
!15 = !{!"int", !13, i64 0}
!16 = !{!12, !12, i64 0}
!17 = !{!11, !15, i64 8}
!18 = !{!19, !19, i64 0}
!19 = !{!"float", !13, i64 0}
!20 = distinct !{!20, !21}
!21 = !{!"llvm.loop.mustprogress"}
!22 = distinct !{!22, !21}
!23 = !{!15, !15, i64 0}
!24 = distinct !{!24, !21}
!25 = distinct !{!25, !21}
